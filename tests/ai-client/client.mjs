// `useChat` without React: the SDK's own AbstractChat over a plain state object.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export const [version, scenario, origin] = process.argv.slice(2);
const ai = await import(`ai${version}`);
const ROUTE = `${origin}/api/chat/c1`;

export class Chat extends ai.AbstractChat {
  /** How many messages it has posted. The SDK posts by itself, and could do so without end. */
  posts = 0;
  /** Each text that the last message has shown. */
  shown = [];
  /** The calls that were handed to the application to run. */
  handed = [];
  /** Breaks the response in progress, as a lost connection does. */
  cut;

  constructor({ messages = [], headers } = {}) {
    const state = {
      status: "ready",
      error: undefined,
      messages,
      snapshot: structuredClone,
      pushMessage: (message) => state.replaceMessage(state.messages.length, message),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, message) => {
        state.messages[index] = structuredClone(message);
        this.shown.push(text(message));
      },
    };
    const send = (url, init) => this.#fetch(url, init);
    super({
      id: "c1",
      state,
      transport: new ai.DefaultChatTransport({ api: `${origin}/api/chat`, headers, fetch: send }),
      onToolCall: ({ toolCall }) => void this.handed.push(toolCall),
      sendAutomaticallyWhen: (options) =>
        ai.lastAssistantMessageIsCompleteWithToolCalls(options) ||
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(options),
    });
  }

  /** A new page: it starts from the server's copy of the conversation. */
  static async reload(options) {
    return new Chat({ ...options, messages: (await stored()).messages });
  }

  get text() {
    return text(this.lastMessage);
  }

  tool(name) {
    return this.lastMessage.parts.findLast((part) => part.type === `tool-${name}`);
  }

  /** Shows the stored conversation, and follows an answer under way. `docs/use-chat.md` has this. */
  async sync() {
    for (;;) {
      const { status, messages } = await stored();
      this.messages = messages;
      if (status !== "running") return this.clearError();
      await this.resumeStream();
    }
  }

  /** Sends a message while an answer is unfinished, to a server that steers. */
  async steer(text) {
    await this.stop();
    this.messages = this.messages.filter((it) => it !== this.lastMessage || it.role === "user");
    await this.sendMessage({ text });
  }

  async retry() {
    const response = await fetch(`${ROUTE}/retry`, { method: "POST" });
    assert.equal(response.status, 200);
    await response.body.cancel();
    await this.sync();
  }

  /** Waits for the answer `expected`, and checks that a reload would show the same conversation. */
  async ends(expected, posts) {
    await until(this, () => this.error || (this.status === "ready" && this.text === expected));
    assert.ifError(this.error);
    const { status, messages } = await stored();
    await ai.validateUIMessages({ messages });
    assert.deepEqual(this.messages.map(outline), messages.map(outline));
    assert.deepEqual({ status, posts: this.posts }, { status: "idle", posts });
  }

  async #fetch(url, init) {
    if (init.method === "POST") assert(++this.posts < 10, "the client posts again and again");
    const response = await fetch(url, init);
    if (response.status !== 200) return response;
    const breakable = new TransformStream({
      start: (stream) => (this.cut = () => stream.error(new TypeError("network error"))),
    });
    return new Response(response.body.pipeThrough(breakable), response);
  }
}

export async function until(chat, condition) {
  for (const deadline = Date.now() + 40_000; !(await condition()); await sleep(10)) {
    if (Date.now() > deadline) assert.fail(`stuck at ${JSON.stringify(chat.state)}`);
  }
}

export async function stored() {
  const response = await fetch(ROUTE);
  assert.equal(response.status, 200);
  return response.json();
}

/** Lets the scripted model go on from its pause. */
export async function release() {
  assert((await fetch(`${origin}/release`, { method: "POST" })).ok);
}

function text(message) {
  return message.parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("");
}

function outline({ id, role, parts }) {
  const visible = ({ type, text, state, input, output, errorText, url, data, approval }) => {
    return { type, text, state, input, output, errorText, url, data, approved: approval?.approved };
  };
  // An artifact streams as soon as it is made, and comes last in a stored message.
  const isArtifact = (part) => Number(part.type === "data-artifact");
  const ordered = parts.toSorted((one, other) => isArtifact(one) - isArtifact(other));
  return { id, role, parts: ordered.map(visible) };
}
