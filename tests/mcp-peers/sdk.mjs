// A server made with the official TypeScript SDK. Over HTTP it writes its URL to stdout.
// Usage: node sdk.mjs stdio|http|oauth new|both|old
// "new" takes only revision 2026-07-28, and "old" only the revisions before it.
import { once } from "node:events";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import express from "express";
import { protect } from "./oauth.mjs";
import { oldHandler } from "./old.mjs";

const [transport, revisions] = process.argv.slice(2);
const legacy = revisions === "new" ? "reject" : undefined;
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
const input = (properties) => ({ inputSchema: fromJsonSchema({ type: "object", properties }) });
const number = { type: "number" };
let [hasGrown, cancelled, handler] = [false, 0, undefined];

function create() {
  const options = { instructions: "Add with care.", capabilities: { tools: { listChanged: true } } };
  const server = new McpServer({ name: "sdk", version: "1.0.0" }, options);
  const addGrown = () => server.registerTool("grown", {}, () => text("new"));
  server.registerTool("add", input({ a: number, b: number }), ({ a, b }) => text(a + b));
  // The server refuses this call unless the argument is repeated in a header.
  const region = { type: "string", "x-mcp-header": "Region" };
  server.registerTool("route", input({ region }), (args) => text(args.region));
  server.registerTool("cut", {}, () => ({ ...text("a😀".slice(0, 2)), grantMarkdown: "kept" }));
  server.registerTool("cancelled", {}, () => text(cancelled));
  server.registerTool("work", {}, async ({ mcpReq }) => {
    const params = { progressToken: mcpReq._meta.progressToken, progress: 1 };
    const aborted = once(mcpReq.signal, "abort");
    await mcpReq.notify({ method: "notifications/progress", params });
    await aborted;
    return text(++cancelled);
  });
  server.registerTool("grow", {}, () => {
    hasGrown = true;
    // Over HTTP each request has a server of its own, so the handler tells the subscribers.
    if (handler) handler.notify.toolsChanged();
    else addGrown();
    return text("grown");
  });
  if (hasGrown) addGrown();
  return server;
}

if (transport === "stdio") {
  serveStdio(create, { legacy });
} else {
  const app = express();
  const url = new URL("/mcp", await listen(app));
  if (transport === "oauth") {
    const authApp = express();
    protect(app, url, authApp, await listen(authApp));
  }
  handler = createMcpHandler(create, { legacy });
  const serve = toNodeHandler(handler);
  app.all("/mcp", revisions === "old" ? oldHandler : (request, response) => serve(request, response));
  console.log(url.href);
  // Its stdin is a pipe from the test, so it cannot outlive a test that is killed.
  process.stdin.on("end", () => process.exit()).resume();
}

async function listen(app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  return new URL(`http://127.0.0.1:${server.address().port}`);
}
