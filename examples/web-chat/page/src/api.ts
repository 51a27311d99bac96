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

export type Conversation = { status: "idle" | "running" | "suspended"; messages: Message[] };

export const transport = new DefaultChatTransport<Message>({
  api: "/api/chat",
  // Version 7 of the client can take back the text of a step that is tried again.
  headers: { "x-lariat-reset-step": "1" },
  // The server holds the history.
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
    body: { id, messages: messages.slice(-1), trigger, messageId },
  }),
});

const route = (id: string) => `/api/chat/${encodeURIComponent(id)}`;

export async function load(id: string): Promise<Conversation> {
  const response = await fetch(route(id));
  if (response.status === 404) return { status: "idle", messages: [] };
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** A run outlives its connection, so closing the stream would not stop it. */
export async function stop(id: string): Promise<void> {
  const response = await fetch(`${route(id)}/stop`, { method: "POST" });
  if (!response.ok) throw new Error(await response.text());
}
