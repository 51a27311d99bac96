// node mishaps.mjs BINARY. What goes wrong in front of a chat page, each on a server of its own.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { build } from "esbuild";

import { launch, onPage } from "./browser.mjs";
import { Site } from "./site.mjs";

const browser = await launch();
after(() => browser.close());

function scenario(name, scripts, steps, device = {}) {
  const run = (site) => async (page) => {
    const button = (label) => page.getByRole("button", { name: label, exact: true });
    const field = page.getByLabel("Message");
    const send = async (text) => {
      await field.fill(text);
      await button("Send").click();
    };
    const answered = (text) => page.locator("[data-status=ready] .assistant", { hasText: text }).waitFor();
    const transcript = () => page.locator("article > p").allInnerTexts();
    await page.goto(site.url);
    await steps({ site, page, button, field, send, answered, transcript });
  };
  void test(name, async () => {
    const site = await Site.start(...scripts);
    await onPage(browser, run(site), { timeout: 60_000, ...device }).finally(() => site.close());
  });
}

/** Two clicks on one spot, far enough apart for the page to change in between. */
async function doubleClick(page, button) {
  await button.click({ trial: true });
  const { x, y } = await button.boundingBox();
  await page.mouse.move(x + 20, y + 10);
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await sleep(200);
  }
}

let release;
const released = new Promise((resolve) => (release = resolve));
const never = new Promise(() => {});
const LONG = "A line\n".repeat(80);

scenario("a double click approves one call", [[LONG, { note: "One" }, { note: "Two" }]], async (t) => {
  await t.send("Add two");
  await doubleClick(t.page, t.button("Approve"));
  await t.page.locator("[data-status=ready] [data-state=approval-requested]", { hasText: "Two" }).waitFor();
  assert.deepEqual(t.site.notes(), ["One"]);
  await t.button("Deny").click();
  await t.answered("OK");
  assert.deepEqual(t.site.notes(), ["One"]);
});

scenario("a double click sends one message", [["Half", released, " and half"], ["More", never]], async (t) => {
  await t.field.fill("Hi");
  await doubleClick(t.page, t.button("Send"));
  release();
  await t.answered("Half");
  assert.deepEqual(await t.transcript(), ["Hi", "Half and half"]);

  await t.send("Again");
  await t.page.getByText("More").waitFor();
  await t.button("Stop").click();
  await t.answered("Stopped.");
});

scenario("what is posted to a server that is down can be sent again", [[{ note: "One" }]], async (t) => {
  const whileDown = async (post, then) => {
    await t.site.kill();
    await post();
    await t.page.getByRole("alert").getByText("Not sent").waitFor();
    await t.site.restart();
    await t.button(then).click();
  };
  await t.page.locator(".welcome").waitFor();
  await whileDown(() => t.send("Add one"), "Send again");
  await t.answered("Needs approval");
  await whileDown(() => t.button("Approve").click(), "Send again");
  await t.answered("OK");
  await whileDown(() => t.send("Never mind"), "Discard");
  await t.button("Regenerate").waitFor();
  assert.deepEqual([await t.transcript(), t.site.notes()], [["Add one", "OK"], ["One"]]);

  await whileDown(() => t.button("Regenerate").click(), "Send again");
  await t.answered(/^OK$/);
  assert.equal(t.site.prompts.length, 3);
});

scenario("a message whose acknowledgement was lost is answered once", [], async (t) => {
  const loseReply = (route) => route.fetch().then(() => route.abort());
  await t.page.route("**/api/chat", loseReply, { times: 1 });
  await t.send("Hi");
  await t.button("Send again").click();
  await t.answered("OK");
  assert.deepEqual([await t.transcript(), t.site.prompts.length], [["Hi", "OK"], 1]);
});

scenario("the answer survives a restart", [["A frag", never], ["The whole", " answer"]], async (t) => {
  await t.send("Hi");
  await t.page.getByText("A frag").waitFor();
  await t.site.kill();
  await t.page.getByText("Reconnecting").waitFor();
  await t.site.restart();
  await t.answered("The whole answer");
  assert.deepEqual(await t.transcript(), ["Hi", "The whole answer"]);
  assert.equal(await t.page.locator("[role=alert], .warning").count(), 0);
});

/** A bare page around the first snippet of the manual. */
async function pageOfManual() {
  const manual = readFileSync(new URL("../../../../docs/use-chat.md", import.meta.url), "utf8");
  const contents = `
    import { useChat } from "@ai-sdk/react";
    import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses,
      lastAssistantMessageIsCompleteWithToolCalls } from "ai";
    import { useEffect, useRef } from "react";
    import { createRoot } from "react-dom/client";
    function Page({ id }) {
      ${/```ts\n(.*?)```/s.exec(manual)[1]}
      const texts = chat.messages.flatMap((it) => it.parts.flatMap((part) => part.text ?? []));
      return <button onClick={() => chat.sendMessage({ text: "Hi" })}>{chat.status}: {texts.join("|")}</button>;
    }
    createRoot(document.getElementById("root")).render(<Page id="c" />);`;
  const stdin = { contents, loader: "tsx", resolveDir: import.meta.dirname };
  return (await build({ stdin, bundle: true, write: false, jsx: "automatic" })).outputFiles[0].text;
}

scenario("so it does with the manual's snippet", [["A frag", never], ["The whole answer"]], async (t) => {
  const body = await pageOfManual();
  await t.page.route("**/main.js", (route) => route.fulfill({ body, contentType: "text/javascript" }));
  await Promise.all([t.page.waitForResponse("**/api/chat/c"), t.page.reload()]);
  await t.button("ready:").click();
  await t.button("streaming: Hi|A frag").waitFor();
  await t.site.kill();
  await t.site.restart();
  await t.button("ready: Hi|The whole answer").waitFor();
});

scenario("Retry goes on from the failed step", [[{ note: "One" }], 400], async (t) => {
  await t.send("Add one");
  await t.button("Approve").click();
  await t.answered("it is down");
  await t.button("Retry").click();
  await t.answered("OK");
  assert.deepEqual([await t.transcript(), t.site.notes()], [["Add one", "OK"], ["One"]]);
  assert.equal(await t.page.locator("[data-state=output-available]").count(), 1);
  assert.equal(t.site.prompts.at(-1).at(-1).content, "The note was added.");
});

scenario("the list leads back, shows what waits, and deletes", [[{ note: "One" }]], async (t) => {
  const row = (title) => t.page.locator("nav li", { hasText: title });
  await t.send("<b>First</b>");
  await t.answered("Needs approval");
  await t.page.getByText("New chat").click();
  await t.page.locator(".welcome").waitFor();
  await t.send("Second");
  await t.answered("OK");
  await row("Second").waitFor();
  assert.deepEqual(await t.page.locator("nav li :is(a, .tag)").allInnerTexts(), ["Second", "<b>First</b>", "Waiting"]);

  await row("First").getByRole("link").click();
  await t.answered("Needs approval");
  t.page.on("dialog", (dialog) => dialog.accept());
  await t.button("Delete Second").click();
  await row("Second").waitFor({ state: "detached" });
  await t.button("Delete <b>First</b>").click();
  await t.page.locator(".welcome").waitFor();
  assert.deepEqual((await (await fetch(`${t.site.url}/api/chat`)).json()).conversations, []);

  for (let id = 0; id < 51; id++) {
    const message = { role: "user", parts: [{ type: "text", text: `Chat ${id}.` }] };
    await t.page.request.post(`${t.site.url}/api/chat`, { data: { id: `${id}`, message } });
  }
  await t.page.reload();
  await t.button("Show more").click();
  await row("Chat 0.").waitFor();
  assert.equal(await t.page.locator("nav li").count(), 51);
});

scenario("code keeps its lines, and sending scrolls to the end", [[LONG]], async (t) => {
  await t.page.locator(".welcome").waitFor();
  await t.field.focus();
  await t.page.keyboard.insertText("fn main() {\n    run();");
  await t.field.press("Shift+Enter");
  await t.field.pressSequentially("}");
  await t.field.press("Enter");
  await t.answered("A line");
  const code = "fn main() {\n    run();\n}";
  assert.deepEqual([(await t.transcript())[0], t.site.prompts[0].at(-1).content], [code, code]);

  await t.page.locator(".user").scrollIntoViewIfNeeded();
  await t.send("More");
  await t.answered("OK");
  const { y } = await t.page.getByText("OK", { exact: true }).boundingBox();
  assert(y > 0 && y < (await t.field.boundingBox()).y, `the answer is at ${y}`);
});

const PHONE = { viewport: { width: 360, height: 700 }, isMobile: true, hasTouch: true };
scenario("a phone has room for arguments and the list", [[{ note: "A long note. ".repeat(9) }]], async (t) => {
  await t.field.fill("Add");
  await t.field.press("Enter");
  assert.equal(await t.field.inputValue(), "Add\n");
  await t.button("Send").tap();
  await t.answered("Needs approval");
  assert((await t.page.locator(".call code").boundingBox()).width > 280);
  assert.equal(await t.page.evaluate(() => document.documentElement.scrollWidth), 360);
  assert(await t.page.locator("nav").isHidden());
  await t.button("Chats").tap();
  await t.page.locator("nav li", { hasText: "Waiting" }).waitFor();
}, PHONE);
