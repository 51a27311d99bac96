// node scenarios.mjs VERSION SCENARIO ORIGIN. The models are scripted in ../src/live/use_chat.rs.

import assert from "node:assert/strict";

import { Chat, release, scenario, stored, until, version } from "./client.mjs";

async function asked(options) {
  const chat = new Chat(options);
  await chat.sendMessage({ text: "Hello" });
  return chat;
}

function approve(chat, name, answer = { approved: true }) {
  assert.ifError(chat.error);
  assert.equal(chat.tool(name).state, "approval-requested");
  return chat.addToolApprovalResponse({ id: chat.tool(name).approval.id, ...answer });
}

/** A sub-agent asks twice and then calls a client tool. `page` gives the client for each turn. */
async function answerSubAgent(page) {
  let chat = await asked();
  const waits = (name, state) => {
    return until(chat, () => chat.error || (chat.status === "ready" && chat.tool(name)?.state === state));
  };
  for (const [what, approved] of [["one", true], ["two", false]]) {
    await waits("save", "approval-requested");
    chat = await page(chat);
    const { data } = chat.lastMessage.parts.findLast((part) => part.type === "data-approval");
    assert.deepEqual([data.path, chat.tool("save").input], [["helper"], { what }]);
    await approve(chat, "save", { approved });
  }
  await waits("locate", "input-available");
  assert.deepEqual(chat.handed.map((call) => call.toolName), ["locate"]);
  chat = await page(chat);
  await chat.addToolOutput({ tool: "locate", toolCallId: chat.tool("locate").toolCallId, output: "Lisbon" });
  await until(chat, () => chat.error || (chat.status === "ready" && chat.text === "Done"));
  assert.ifError(chat.error);
  for (const { lastMessage } of [chat, await Chat.reload()]) {
    const calls = lastMessage.parts.filter((part) => part.toolCallId && part.type !== "tool-locate");
    assert.deepEqual(calls.map((part) => `${part.type} ${part.state}`), [
      "tool-helper output-available",
      "tool-save output-available",
      "tool-save output-denied",
    ]);
  }
  return chat;
}

const scenarios = {
  async text() {
    const chat = new Chat();
    const sent = chat.sendMessage({ text: "Hello" });
    // The model says no more until the first piece has been shown.
    await until(chat, () => chat.shown.includes("Olá,"));
    await release();
    await sent;
    await chat.ends("Olá,\n\ndata: world", 1);
    const { parts, metadata } = chat.lastMessage;
    const types = parts.map((part) => part.type);
    assert.deepEqual(types, ["step-start", "reasoning", "text", "source-url"]);
    assert.equal(metadata.usage.outputTokens.total, 4);

    await chat.sendMessage({ text: "Again" });
    await chat.ends("Second", 2);
  },

  async "client-tool"() {
    const chat = await asked();
    const handed = chat.handed.map(({ toolName, input }) => ({ toolName, input }));
    assert.deepEqual(handed, [{ toolName: "locate", input: { what: "user" } }]);
    const { toolCallId } = chat.handed[0];
    await chat.addToolOutput({ tool: "locate", toolCallId, output: { city: "Lisbon" } });
    await chat.ends("Done", 2);
    assert.equal(chat.handed.length, 1);
  },

  async approval() {
    const chat = await asked();
    const { data } = chat.lastMessage.parts.find((part) => part.type === "data-approval");
    assert.deepEqual(data.details, { kind: "edit", path: "a.txt", diff: "+one" });
    // The server must run what it stored, not what comes back.
    chat.tool("save").input = { what: "changed by the client" };
    await approve(chat, "save");
    await until(chat, () => chat.error || (chat.status === "ready" && chat.text === "Done"));
    chat.tool("save").input = { what: "one" };
    await chat.ends("Done", 2);
    assert.equal(chat.tool("save").output, "saved");
    assert.deepEqual(chat.handed, []);
  },

  async "approval-after-reload"() {
    await asked();
    const chat = await Chat.reload();
    await approve(chat, "save");
    await chat.ends("Done", 1);
    assert.deepEqual(chat.handed, []);
  },

  async denial() {
    const chat = await asked();
    await approve(chat, "save", { approved: false, reason: "not today" });
    await chat.ends("Done", 2);
    assert.equal(chat.tool("save").state, "output-denied");
  },

  async reconnect() {
    const chat = new Chat();
    const sent = chat.sendMessage({ text: "Hello" });
    await until(chat, () => chat.shown.includes("Before"));
    chat.cut();
    await sent;
    assert.equal(chat.status, "error");

    // The page that lost its connection and a new one both join the answer in the middle.
    const reloaded = await Chat.reload();
    const resumed = Promise.all([chat.resumeStream(), reloaded.resumeStream()]);
    await until(chat, () => chat.status === "streaming");
    await until(reloaded, () => reloaded.text === "Before");
    await release();
    await resumed;
    await chat.ends("Before and after", 1);
    await reloaded.ends("Before and after", 0);

    await chat.resumeStream();
    await chat.ends("Before and after", 1);
  },

  async regenerate() {
    const chat = await asked();
    await chat.ends("First", 1);
    await chat.regenerate();
    await chat.ends("Second", 2);
    assert.equal(chat.messages.length, 2);
  },

  async "sub-agent"() {
    assert.equal((await answerSubAgent((chat) => chat)).posts, 4);
  },

  async "sub-agent-after-reloads"() {
    assert.equal((await answerSubAgent(() => Chat.reload())).posts, 1);
  },

  async typed() {
    const chat = new Chat();
    const object = () => chat.lastMessage?.parts.find((part) => part.type === "data-object")?.data;
    const sent = chat.sendMessage({ text: "Hello" });
    await until(chat, () => object()?.length === 2);
    assert.deepEqual(object(), ["a", "b"]);
    await release();
    await sent;
    await chat.ends('{"value":["a","bc"]}', 1);
    assert.deepEqual(object(), ["a", "bc"]);
  },

  async steer() {
    const chat = new Chat();
    void chat.sendMessage({ text: "Hello" });
    await until(chat, () => chat.shown.includes("Before. "));
    const steered = chat.steer("Save it");
    await until(chat, async () => (await stored()).messages.length === 2);
    await release();
    await steered;
    await approve(chat, "save");
    await chat.ends("Before. Done", 3);
    assert.deepEqual(chat.messages.map((it) => it.role), ["user", "user", "assistant"]);
  },

  async reject() {
    const chat = new Chat();
    const sent = chat.sendMessage({ text: "Hello" });
    await until(chat, () => chat.shown.includes("Before"));
    const tab = await Chat.reload();
    await tab.sendMessage({ text: "More" });
    assert.match(tab.error.message, /not finished; wait for it/);
    await release();
    await sent;
    await chat.ends("Before and after", 1);

    await tab.sync();
    await tab.sendMessage({ text: "More" });
    await tab.ends("Second", 2);
  },

  async retry() {
    const chat = await asked();
    await approve(chat, "save");
    await until(chat, () => chat.error);
    assert.deepEqual([chat.error.message, chat.lastMessage.metadata.status], ["no key", "failed"]);
    await chat.retry();
    await chat.ends("Done", 2);
    assert.equal(chat.lastMessage.metadata.status, "completed");
  },

  async retraction() {
    const chat = new Chat({ headers: version === "7" ? { "x-lariat-reset-step": "1" } : {} });
    const sent = chat.sendMessage({ text: "Hello" });
    await until(chat, () => chat.shown.includes("Kept. Wrong"));
    await release();
    await sent;
    if (version === "7") return chat.ends("Kept. Right", 1);

    // Version 6 cannot take text back, so it must be told that what it shows is no answer.
    assert.equal(chat.status, "error");
    assert.match(chat.error.message, /busy.*reload/);
    assert.equal(chat.text, "Kept. Wrong");
    await until(chat, async () => (await stored()).status === "idle");
    await (await Chat.reload()).ends("Kept. Right", 0);
  },
};

await scenarios[scenario]();
