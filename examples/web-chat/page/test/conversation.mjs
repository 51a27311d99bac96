// A real model through a search, an approval and reloads. WEB_CHAT_SCREENSHOT names a PNG to write.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";

import { withPage } from "./browser.mjs";

await withPage(async (page, url) => {
  const button = (name) => page.getByRole("button", { name, exact: true });
  const transcript = () => page.locator("article").allInnerTexts();
  const problems = page.locator("[role=alert], .failed");
  const settled = async (answers) => {
    const answered = page.locator("[data-status=ready] .assistant").nth(answers - 1);
    await answered.or(problems).first().waitFor();
    assert.deepEqual(await problems.allInnerTexts(), []);
  };
  const send = async (text) => {
    await page.getByLabel("Message").fill(text);
    const accepted = page.waitForResponse("**/api/chat");
    await button("Send").click();
    await accepted;
  };
  const survivesReload = async (answers) => {
    const before = await transcript();
    await page.reload();
    await settled(answers);
    assert.deepEqual(await transcript(), before);
  };

  // This reload comes while the model is at work, so the page has to pick the stream up again.
  await page.goto(url);
  await send("Search the library for ownership.");
  await page.reload();
  await settled(1);
  assert.match(await page.locator("[data-state=output-available]").innerText(), /search_library/);
  assert.deepEqual(await page.locator(".bibliography a").allInnerTexts(), ["Box", "Rc", "Arc"]);
  assert.equal(await page.locator(".graph circle").count(), 6);
  assert(await page.locator("figure img").evaluate((img) => img.decode().then(() => img.width)));
  assert.equal(await page.locator(".assistant > p").count(), 1);

  await send("Add a note: Try Arc with threads");
  await settled(2);
  assert.match(await page.locator(".diff .added").innerText(), /^\+.*Arc/);
  await survivesReload(2);
  assert(!existsSync(join(process.env.WEB_CHAT_DATA, "notes.md")), "written before the approval");
  if (process.env.WEB_CHAT_SCREENSHOT) {
    await page.screenshot({ path: process.env.WEB_CHAT_SCREENSHOT });
  }

  await button("Approve").click();
  await page.locator("[data-state=output-available]", { hasText: "add_note" }).waitFor();
  await settled(2);
  assert.equal(await page.locator(".assistant").last().locator("> p").count(), 1);
  await survivesReload(2);
});
