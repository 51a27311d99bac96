import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";

const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export function launch() {
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)))
    .find((path) => existsSync(path));
  assert(executablePath, "chromium is not on PATH");
  return chromium.launch({ executablePath, args: FLAGS, timeout: 120_000 });
}

/** Runs `test` with a new page of `browser`. An error on the page fails it. */
export async function onPage(browser, test, { timeout = 300_000, ...device } = {}) {
  const page = await browser.newPage({ viewport: { width: 1100, height: 860 }, ...device });
  try {
    const errors = [];
    page.on("pageerror", (error) => errors.push(error));
    page.setDefaultTimeout(timeout);
    await test(page);
    assert.deepEqual(errors, []);
  } catch (error) {
    console.error(`The page showed:\n${await page.locator("body").innerText()}\n`);
    throw error;
  } finally {
    await page.close();
  }
}

/** Runs `test` with a page of headless Chromium and the URL of a server that is running already. */
export async function withPage(test) {
  const browser = await launch();
  await onPage(browser, (page) => test(page, process.argv[2])).finally(() => browser.close());
}
