// A person edits, asks and reviews again, and the page keeps up.

import assert from "node:assert/strict";
import { heading, inSteps, look, onPage } from "./page.js";
import { FAULTY, INJECTION, MENDED, ask, button, listed, read, review, setMood, write } from "./shop.js";

await onPage(process.env.PAGE, (page) =>
  inSteps(page, [asksAgainAfterARefusal, readsTheCodeAsItIsNow, showsNewFindings, goesOnAfresh, namesEarlierRuns]),
);

async function asksAgainAfterARefusal(page) {
  await review(page, "2 findings (1 critical, 1 high).");
  setMood("refusing");
  assert.match(await ask(page, "Is the key good?"), /ANTHROPIC_API_KEY/);
  setMood("willing");
  assert.match(await ask(page, "And now?"), /It does not round\./);
}

async function readsTheCodeAsItIsNow(page) {
  write("src/cart.ts", read("src/cart.ts").replace(FAULTY, MENDED));
  assert.match(await ask(page, "Is it mended?"), /It rounds now\./);
}

async function showsNewFindings(page) {
  await review(page, "1 finding (1 critical).");
  assert.match(await page.locator("#remarks").innerText(), /1 fixed\s*percent is used as a fraction/);
  await button(page, "1 fixed").click();
  assert.equal(await page.getByLabel("State").inputValue(), "fixed");
  await page.getByText("The filter hides 1 open finding.").waitFor();
  await look(page, "fixed");
  // Its line now holds other code, so the diff must not blame that.
  await button(page, "Show in diff").click();
  await page.locator("#diff").getByText("The code as it was").waitFor();
  assert.equal(await page.locator("#diff .row.flagged").count(), 0);

  write("src/admin.ts", "export const run = (text: string) => eval(text);\n");
  await review(page, "2 findings (2 critical).");
  await listed(page, "Any text is run as code").waitFor();
  await listed(page, INJECTION).waitFor();
}

async function goesOnAfresh(page) {
  await button(page, "Plan").click();
  setMood("silent");
  await button(page, "Review afresh").click();
  await page.locator(".lane.find .request").first().waitFor();
  await button(page, "Stop review").click();
  await heading(page, /^Review incomplete: 4 of 4/);
  setMood("willing");
  await review(page, "2 findings (2 critical).");
  assert.match(await page.locator("#facts").innerText(), /5 files: 4 reviewed, 1 skipped/);
  assert.doesNotMatch(await page.locator("#cost").innerText(), /\b0 requests/);
}

async function namesEarlierRuns(page) {
  const revision = new RegExp(`feature at ${process.env.COMMIT.slice(0, 7)}`);
  assert.match(await page.locator("#runs option").last().textContent(), revision);
  await page.getByLabel("Earlier runs").selectOption({ index: 5 });
  await heading(page, "2 findings (1 critical, 1 high).");
  assert.match(await page.locator("#subject").innerText(), revision);
}
