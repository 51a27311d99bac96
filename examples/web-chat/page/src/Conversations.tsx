import { useEffect, useState } from "react";

import { type Summary, list, remove } from "./api";

const REFRESH_MS = 10_000;

/** The list of conversations. It is read again whenever `changed` does, and now and then. */
export function Conversations({ current, changed }: { current: string; changed: string }) {
  const [shown, setShown] = useState<{ all: Summary[]; hasMore?: boolean }>({ all: [] });
  const [pages, setPages] = useState(1);
  const [problem, setProblem] = useState<Error>();

  useEffect(() => {
    let isCurrent = true;
    const refresh = async () => {
      const all: Summary[] = [];
      let cursor: string | undefined;
      for (let page = 0; page === 0 || (cursor && page < pages); page++) {
        const listed = await list(cursor);
        all.push(...listed.conversations);
        cursor = listed.nextCursor;
      }
      if (isCurrent) setShown({ all, hasMore: !!cursor });
    };
    // The conversation itself reports an outage, so the list only stays as it was.
    const tryRefresh = () => void (document.hidden || refresh().catch(console.warn));
    tryRefresh();
    const timer = setInterval(tryRefresh, REFRESH_MS);
    return () => {
      isCurrent = false;
      clearInterval(timer);
    };
  }, [changed, pages]);

  const confirmDelete = async ({ id, title }: Summary) => {
    setProblem(undefined);
    if (!confirm(`Delete "${title}"?`)) return;
    await remove(id);
    if (id === current) return location.replace("/");
    setShown((before) => ({ ...before, all: before.all.filter((other) => other.id !== id) }));
  };

  return (
    <nav id="conversations" popover="auto" aria-label="Conversations">
      <a href="/">New chat</a>
      <ul>
        {shown.all.map(({ id, title: stored, status }) => {
          const title = stored || "Untitled";
          return (
            <li key={id}>
              <a href={`?${new URLSearchParams({ chat: id })}`} aria-current={id === current || undefined}>
                {title}
              </a>
              {status === "suspended" && <span className="tag waits">Waiting</span>}
              <button
                aria-label={`Delete ${title}`}
                onClick={() => confirmDelete({ id, title, status }).catch(setProblem)}
              >
                ×
              </button>
            </li>
          );
        })}
      </ul>
      {shown.hasMore && <button className="link" onClick={() => setPages(pages + 1)}>Show more</button>}
      {problem && <p role="alert">Not deleted. {problem.message}</p>}
    </nav>
  );
}
