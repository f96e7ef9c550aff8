// Opens a page for a test, and fails that test on any error, policy violation or unexpected request.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

export async function onPage(url, use) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, permissions });
  page.setDefaultTimeout(30_000);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => problems.push(`a dialog: ${dialog.message()}`));
  page.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && problems.push(message.text()));
  page.on("request", (request) => {
    const { pathname } = new URL(request.url());
    if (!/^\/$|^\/api\/|\.html$/.test(pathname)) problems.push(`a request for ${request.url()}`);
  });
  try {
    await page.goto(url);
    await use(page);
  } finally {
    await browser.close();
    assert.deepEqual(problems, []);
  }
}

/** Checks that the page fits, in light, dark and narrow. With SCREENSHOTS set, it saves each. */
export async function look(page, name) {
  const wide = page.viewportSize();
  for (const [variant, colorScheme, size] of [
    ["dark", "dark", wide],
    ["narrow", "light", { width: 390, height: 800 }],
    ["light", "light", wide],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    await page.evaluate(() => new Promise((painted) => requestAnimationFrame(() => requestAnimationFrame(painted))));
    const overflowing = await page.$$eval(
      "html, main",
      (all) => all.filter((one) => one.scrollWidth > one.clientWidth).length,
    );
    assert.equal(overflowing, 0, `${name} scrolls sideways when ${variant}`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${variant}.png` });
  }
}

export function heading(page, name) {
  return page.getByRole("heading", { name }).waitFor();
}
