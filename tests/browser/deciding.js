// A person fixes one finding from its suggestion and one through a fixer, and dismisses a third.

import assert from "node:assert/strict";
import { focusedTitle, heading, inSteps, look, onPage } from "./page.js";
import { FAULTY, INJECTION, MENDED, PERCENT, button, listed, read, review, setMood, write } from "./shop.js";

const code = (card, kind) => card.locator(`.decision .row.${kind} code`).allTextContents();

await onPage(process.env.PAGE, (page) =>
  inSteps(page, [refusesAChangedFile, writesThePatchShown, stopsAFixer, appliesAFixersPatch, dismisses]),
);

async function refusesAChangedFile(page) {
  write("src/admin.ts", "export const run = (text: string) => eval(text);\n");
  await review(page, "3 findings (2 critical, 1 high).");
  const [card, before] = [listed(page, PERCENT), read("src/cart.ts")];
  await button(card, "Fix").dblclick();
  await card.getByText("This is the review's own suggestion.").waitFor();
  assert.equal(read("src/cart.ts"), before);
  await look(page, "patch");

  write("src/cart.ts", `// Totals.\n${before}`);
  await button(card, "Apply fix").click();
  await card.getByText(/^src\/cart.ts has changed since this patch was made, so nothing was written/).waitFor();
  await button(card, "Fix").waitFor();
  assert.equal(await focusedTitle(page), PERCENT);
  assert.equal(read("src/cart.ts"), `// Totals.\n${before}`);
}

async function writesThePatchShown(page) {
  const [card, before] = [listed(page, PERCENT), read("src/cart.ts")];
  await button(card, "Fix").click();
  await button(card, "Apply fix").waitFor();
  await page.reload();
  await button(card, "Apply fix").waitFor();
  const [[removed], [added]] = [await code(card, "removed"), await code(card, "added")];
  assert.equal(added, removed.replace(FAULTY, MENDED));
  await button(card, "Apply fix").dblclick();
  await card.getByText("Nothing was staged or run").waitFor();
  assert.equal(read("src/cart.ts"), before.replace(removed, added));
  assert.equal(await focusedTitle(page), PERCENT);
  await look(page, "applied");
}

async function stopsAFixer(page) {
  const card = listed(page, INJECTION);
  setMood("limited");
  await button(card, "Fix").click();
  await card.getByText(/Waiting to try again, because.*Slow down/).waitFor();
  await button(card, "Stop").click();
  await button(card, "Fix").waitFor();
  setMood("willing");
}

async function appliesAFixersPatch(page) {
  await button(listed(page, INJECTION), "Show in diff").click();
  const card = page.locator("#diff .finding", { hasText: INJECTION });
  await button(card, "Fix").click();
  await card.getByText(/A verifier read the patched code/).waitFor();
  assert.match(await card.locator(".choices").innerText(), /\$0\.\d+, 2 requests/);
  await look(page, "fixer");
  assert.doesNotMatch(read("src/store.ts"), /\[code\]/);
  await button(card, "Apply fix").click();
  await card.getByText("Nothing was staged or run").waitFor();
  assert.ok(read("src/store.ts").includes((await code(card, "added"))[0]));
}

async function dismisses(page) {
  await page.getByRole("tab", { name: "Findings" }).click();
  const card = listed(page, "Any text is run as code");
  await button(card, "Dismiss").click();
  await page.keyboard.press("Enter");
  await card.getByText("Say in a few words why it needs no fix", { exact: true }).waitFor();
  await page.keyboard.type("Only <b>we</b> call it");
  await page.reload();
  await look(page, "dismissing");
  await card.getByLabel("Reason").press("Enter");
  await heading(page, "2 findings (1 critical, 1 high).");
  assert.equal(await focusedTitle(page), INJECTION);
  await page.getByLabel("State").selectOption("declined");
  assert.match(await card.textContent(), /DismissedOnly <b>we<\/b> call it/);

  await review(page, /^No findings/);
  await button(page, "2 fixed").waitFor();
  await page.getByLabel("Earlier runs").selectOption({ index: 2 });
  await heading(page, "2 findings (1 critical, 1 high).");
}
