// A stored conversation with markup in every field that a model or a tool can write.

import assert from "node:assert/strict";

import { withPage } from "./browser.mjs";

const fields = [];
function markup(field) {
  fields.push(`<marquee>${field}</marquee>`);
  return fields.at(-1);
}
const artifact = (id, mediaType, content) => {
  return { type: "data-artifact", id, data: { mediaType, title: markup(`${id} title`), content } };
};
const file = (id, url) => {
  const providerMetadata = { giselle: { artifact: { url } } };
  const title = markup(id);
  return { type: "source-document", sourceId: id, mediaType: "text/plain", title, providerMetadata };
};
const [CITED, FILE] = ["https://example.com/page", "http://example.com/files?path=report.md"];
const details = { kind: "edit", path: markup("path"), diff: `+${markup("diff")}` };
const parts = [
  { type: "text", text: markup("text") },
  { type: "reasoning", text: markup("reasoning") },
  {
    type: `tool-${markup("name")}`,
    toolCallId: "a",
    state: "output-available",
    input: { text: markup("input") },
    output: markup("output"),
  },
  { type: "tool-other", toolCallId: "b", state: "output-error", errorText: markup("error") },
  { type: "data-approval", id: "a", data: { details } },
  artifact("list", "application/vnd.bibliography", [
    { title: markup("entry"), journal: markup("journal"), url: "javascript:void 0" },
  ]),
  artifact("graph", "application/vnd.knowledge-graph", { nodes: [{ id: markup("id") }], links: [] }),
  artifact("misshapen", "application/vnd.knowledge-graph", { nodes: markup("nodes") }),
  artifact("page", "text/html", markup("html")),
  { type: "source-url", sourceId: "cited", url: CITED, title: markup("cited") },
  { type: "source-url", sourceId: "script", url: "javascript:void 0", title: markup("script") },
  { type: "source-document", sourceId: "plain", mediaType: "text/plain", title: markup("plain") },
  file("file", FILE),
  file("inline file", "data:text/html,text"),
];

await withPage(async (page, url) => {
  const json = { status: "idle", messages: [{ id: "m", role: "assistant", parts }] };
  await page.route("**/api/chat/stored", (route) => route.fulfill({ json }));
  await page.goto(`${url}/?chat=stored`);
  const shown = await page.locator("article").textContent();
  const missing = fields.filter((field) => !shown.includes(field));
  assert.deepEqual(missing, []);
  const links = await page.locator("article a").evaluateAll((all) => all.map((link) => link.href));
  assert.deepEqual(links, [CITED, FILE]);

  const other = { type: "other", message: markup("warning") };
  const warnings = [other, other, { type: "unsupported", feature: "seed", details: "why" }];
  const chunks = warnings.map((data) => ({ type: "data-warning", data, transient: true }));
  const body = [{ type: "start" }, ...chunks, { type: "finish" }]
    .map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`)
    .join("");
  await page.route("**/api/chat", (route) => route.fulfill({ contentType: "text/event-stream", body }));
  await page.getByLabel("Message").fill("Hi");
  await page.getByRole("button", { name: "Send" }).click();
  await page.getByText("seed: not supported").waitFor();
  assert.deepEqual(await page.locator(".warning").allTextContents(), [
    `Warning: ${other.message}`,
    "Warning: seed: not supported; why",
  ]);
  assert.equal(await page.locator("marquee").count(), 0);
});
