/** A link, or only its text unless the address is `http` or `https`, since a model or a tool chose it. */
export function Link({ url, text }: { url: unknown; text: string }) {
  if (typeof url !== "string" || !/^https?:\/\//i.test(url)) return text;
  return (
    <a href={url} target="_blank" rel="noreferrer">
      {text}
    </a>
  );
}
