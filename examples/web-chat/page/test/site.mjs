// The example's real binary, which a test can kill and restart, on a scripted Ollama.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";

export class Site {
  /** The messages of each request to the model. */
  prompts = [];
  url;
  #data = mkdtempSync(join(process.env.WEB_CHAT_DATA, "site-"));
  #model;
  #server;

  /**
   * Each script answers one request to the model, and any later request gets "OK". A script is an
   * HTTP status, or a list of texts, `{ note }` calls and promises to wait for.
   */
  static async start(...scripts) {
    const site = new Site();
    site.#model = createServer(async (request, response) => {
      site.prompts.push((await json(request)).messages);
      await play(scripts.shift() ?? ["OK"], response);
    });
    await once(site.#model.listen(0, "127.0.0.1"), "listening");
    await site.restart();
    return site;
  }

  async restart() {
    const OLLAMA_HOST = `127.0.0.1:${this.#model.address().port}`;
    this.#server = spawn(process.argv[2], [this.url ? new URL(this.url).host : "127.0.0.1:0"], {
      env: { OLLAMA_HOST, WEB_CHAT_DATA: this.#data },
      stdio: ["ignore", "pipe", "inherit"],
    });
    for await (const line of createInterface(this.#server.stdout)) return void (this.url = line);
    throw new Error("the example did not start");
  }

  async kill() {
    if (this.#server.kill("SIGKILL")) await once(this.#server, "exit");
  }

  async close() {
    await this.kill();
    this.#model.close().closeAllConnections();
  }

  /** The notes that have been added to the sample ones. */
  notes() {
    return readFileSync(join(this.#data, "notes.md"), "utf8").trimEnd().split("\n").slice(2);
  }
}

async function play(script, response) {
  const line = (value) => `${JSON.stringify(value)}\n`;
  if (typeof script === "number") return response.writeHead(script).end(line({ error: "it is down" }));
  for (const step of script) {
    if (step instanceof Promise) await step;
    else if (typeof step === "string") response.write(line({ message: { content: step } }));
    else {
      const call = { function: { name: "add_note", arguments: { text: step.note } } };
      response.write(line({ message: { tool_calls: [call] } }));
    }
  }
  response.end(line({ done: true, done_reason: "stop" }));
}
