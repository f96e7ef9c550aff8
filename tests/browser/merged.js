// A finding that was merged into another is not shown as one that the verifier rejected.

import assert from "node:assert/strict";
import { heading, onPage } from "./page.js";

await onPage(process.env.PAGE, async (page) => {
  await heading(page, /^1 finding/);
  await page.locator("#findings .finding").waitFor();
  assert.equal(await page.getByRole("button", { name: /that the verifier rejected/ }).count(), 0);
  await page.getByLabel("State").selectOption("any");
  await page.locator("#findings .finding.closed", { hasText: /merged.*MergedIt is the same failure/s }).waitFor();
});
