// "Copy fix" on a saved file that a plain HTTP server shows, where a browser offers no clipboard.

import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { onPage } from "./page.js";

const FIX = "    total = unit_price * count";

await onPage("about:blank", async (page) => {
  // The test answers this request itself, so it goes nowhere.
  await page.route("http://reports.test/*", (route) => route.fulfill({ path: fileURLToPath(process.env.PAGE) }));
  await page.goto("http://reports.test/review.html#findings?q=cart.py");
  assert.equal(await page.evaluate(() => navigator.clipboard), undefined);
  await page.getByRole("button", { name: "Copy fix" }).click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  await page.keyboard.press("/");
  await page.keyboard.press("ControlOrMeta+V");
  assert.equal(await page.getByLabel("Search findings and code").inputValue(), FIX);

  await page.evaluate(() => (document.execCommand = () => false));
  await page.getByRole("button", { name: "Copy fix" }).click();
  await page.getByRole("button", { name: "Selected, for you to copy" }).waitFor();
  assert.equal(await page.evaluate(() => getSelection().toString()), FIX);
});
