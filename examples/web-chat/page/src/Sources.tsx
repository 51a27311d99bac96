import { z } from "zod";

import type { Message } from "./api";
import { Link } from "./Link";

const giselleFile = z.object({ giselle: z.object({ artifact: z.object({ url: z.string() }) }) });

/** The pages and documents that a message cites, and the files that a Giselle agent made. */
export function Sources({ parts }: { parts: Message["parts"] }) {
  const sources = parts.flatMap((part): { url?: string; text: string }[] => {
    if (part.type === "source-url") return [{ url: part.url, text: part.title || part.url }];
    if (part.type !== "source-document") return [];
    const url = giselleFile.safeParse(part.providerMetadata).data?.giselle.artifact.url;
    return [{ url, text: part.title || part.filename || part.mediaType }];
  });
  // Several steps of one message can cite the same source.
  const distinct = new Map(sources.map((source) => [source.url ?? source.text, source]));
  if (distinct.size === 0) return null;
  return (
    <ol className="sources quiet" aria-label="Sources">
      {[...distinct].map(([key, source]) => (
        <li key={key}>
          <Link url={source.url} text={source.text} />
        </li>
      ))}
    </ol>
  );
}
