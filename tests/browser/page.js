// Opens a page for a test, and fails that test on any error, policy violation or unexpected request.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

export async function onPage(url, use) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const permissions = ["clipboard-read", "clipboard-write"];
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, permissions });
  context.setDefaultTimeout(30_000);
  const page = await context.newPage();
  const problems = [];
  context.on("weberror", (failure) => problems.push(failure.error().stack));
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

/** Runs each of `steps`, after `prepare`, and names the one that fails. */
export async function inSteps(page, steps, prepare = async () => {}) {
  for (const step of steps) {
    await prepare();
    await step(page).catch((cause) => Promise.reject(new Error(`the step ${step.name} failed`, { cause })));
  }
}

/** Waits until the review has not scrolled or grown for ten frames. */
export function settled(page) {
  return page.locator("main").evaluate(async (main) => {
    for (let [still, last] = [0, ""]; still < 10;) {
      await new Promise(requestAnimationFrame);
      const now = `${main.scrollTop} ${main.scrollHeight}`;
      [still, last] = [now === last ? still + 1 : 0, now];
    }
  });
}

/** Checks that the middle of an element is on the screen and under nothing else, once the page is still. */
export async function assertInView(locator) {
  await locator.waitFor({ state: "attached" });
  await settled(locator.page());
  const isInView = await locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
  assert.ok(isInView, `${locator} is not in view`);
}

/** The title of the finding that has the focus, or holds it. */
export function focusedTitle(page) {
  return page.evaluate(() => document.activeElement.closest(".finding")?.querySelector("h3").textContent);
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
