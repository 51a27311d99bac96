import { DefaultChatTransport, type UIMessage } from "ai";

export type Artifact = { mediaType: string; title: string; content: unknown; base64?: boolean };

export type Details =
  | { kind: "edit"; path: string; diff: string }
  | { kind: "exec"; command: string }
  | { kind: "info"; text: string };

type Warning =
  | { type: "unsupported" | "compatibility"; feature: string; details?: string }
  | { type: "other"; message: string };

export function warningText(warning: Warning): string {
  if (warning.type === "other") return warning.message;
  const fate = warning.type === "unsupported" ? "not supported" : "adapted";
  return [`${warning.feature}: ${fate}`, warning.details].filter(Boolean).join("; ");
}

type Metadata = { status: string; reason?: string };
type Data = { artifact: Artifact; approval: { details: Details; note?: string }; warning: Warning };
export type Message = UIMessage<Metadata, Data>;

type Status = "idle" | "running" | "suspended";
export type Summary = { id: string; title: string; status: Status };

/** Like `fetch`, but fails with the server's reason for a refusal, other than for `allowed`. */
async function request(url: RequestInfo | URL, init?: RequestInit, allowed?: number) {
  const response = await fetch(url, init).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok || response.status === allowed) return response;
  throw new Error((await response.text()) || `The server answered ${response.status}.`);
}

/** The server did not acknowledge a post. After any other error, it has what was posted. */
export class NotSent extends Error {}

export const transport = new DefaultChatTransport<Message>({
  api: "/api/chat",
  // Version 7 of the client can take back the text of a step that is tried again.
  headers: { "x-lariat-reset-step": "1" },
  // The server holds the history. Without `messageId`, a message that is sent twice counts once.
  prepareSendMessagesRequest: ({ id, messages, trigger }) => ({
    body: { id, messages: messages.slice(-1), trigger },
  }),
  fetch: (url, init) =>
    request(url, init).catch((error: Error) => {
      throw init?.method === "POST" ? new NotSent(error.message) : error;
    }),
});

const route = (id: string) => `/api/chat/${encodeURIComponent(id)}`;

export async function load(id: string): Promise<{ status: Status; messages: Message[] }> {
  const response = await request(route(id), {}, 404);
  return response.ok ? response.json() : { status: "idle", messages: [] };
}

export async function list(cursor?: string): Promise<{ conversations: Summary[]; nextCursor?: string }> {
  const query = new URLSearchParams({ limit: "50", ...(cursor && { cursor }) });
  return (await request(`/api/chat?${query}`)).json();
}

/** A run outlives its connection, so closing the stream would not stop it. */
export const stop = (id: string) => request(`${route(id)}/stop`, { method: "POST" });

export const remove = (id: string) => request(route(id), { method: "DELETE" }, 404);

/** The response is the run's stream, which the caller gets by resuming instead. */
export async function retry(id: string): Promise<void> {
  const response = await request(`${route(id)}/retry`, { method: "POST" });
  await response.body?.cancel();
}
