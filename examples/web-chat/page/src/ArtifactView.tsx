import { z } from "zod";

import type { Artifact } from "./api";
import { Link } from "./Link";

// A tool can put anything in an artifact. What does not have its type's shape is shown as JSON.
const scalar = z.union([z.string(), z.number()]).transform(String);
const entries = z.array(
  z.object({
    title: scalar,
    journal: scalar.nullish(),
    year: scalar.nullish(),
    url: scalar.nullish(),
  }),
);
const graph = z.object({
  nodes: z.array(z.object({ id: scalar, name: scalar.nullish(), group: scalar.nullish() })).max(40),
  links: z.array(z.object({ source: scalar, target: scalar, label: scalar.nullish() })),
});

export function ArtifactView({ artifact }: { artifact: Artifact }) {
  return (
    <figure>
      <figcaption>{artifact.title}</figcaption>
      <Content {...artifact} />
    </figure>
  );
}

function Content({ mediaType, title, content, base64 }: Artifact) {
  if (mediaType === "application/vnd.bibliography") {
    const read = entries.safeParse(content);
    if (read.success) return <Bibliography list={read.data} />;
  }
  if (mediaType === "application/vnd.knowledge-graph") {
    const read = graph.safeParse(content);
    if (read.success) return <Graph {...read.data} />;
  }
  // Inside <img>, an SVG runs no script and loads nothing.
  if (base64 && /^image\/[\w.+-]+$/.test(mediaType)) {
    return <img alt={title} src={`data:${mediaType};base64,${String(content)}`} />;
  }
  return <pre>{typeof content === "string" ? content : JSON.stringify(content, null, 2)}</pre>;
}

function Bibliography({ list }: { list: z.infer<typeof entries> }) {
  return (
    <ol className="bibliography">
      {list.map(({ title, journal, year, url }, position) => (
        <li key={position}>
          <Link url={url} text={title} />
          <div className="quiet">{[journal, year].filter(Boolean).join(", ")}</div>
        </li>
      ))}
    </ol>
  );
}

/** The first node's group is on the left and the others on the right, with their names outside. */
function Graph({ nodes, links }: z.infer<typeof graph>) {
  const left = nodes.filter((node) => node.group === nodes[0]?.group);
  const right = nodes.filter((node) => !left.includes(node));
  const height = Math.max(170, 24 * Math.max(left.length, right.length));
  const placed = [left, right].flatMap((column, side) =>
    column.map((node, row) => {
      return { ...node, side, x: 56 + side * 106, y: (height * (row + 0.5)) / column.length };
    }),
  );
  const byId = new Map(placed.map((node) => [node.id, node]));
  return (
    <svg className="graph" viewBox={`0 0 240 ${height}`}>
      {links.map(({ source, target, label }, position) => {
        const [from, to] = [byId.get(source), byId.get(target)];
        if (!from || !to) return null;
        return (
          <path key={position} d={`M${from.x},${from.y} C109,${from.y} 109,${to.y} ${to.x},${to.y}`}>
            <title>{label}</title>
          </path>
        );
      })}
      {placed.map(({ id, name, side, x, y }) => (
        <g key={id} className={side ? "right" : "left"}>
          <circle cx={x} cy={y} r={6} />
          <text x={x + (side ? 11 : -11)} y={y + 4}>
            {name ?? id}
          </text>
        </g>
      ))}
    </svg>
  );
}
