// The controls do one thing at a time, lose nothing, and say what is going on.

import assert from "node:assert/strict";
import { heading, inSteps, look, onPage } from "./page.js";
import { PERCENT, button, listed, review, setMood } from "./shop.js";

const { PAGE, SERVER, POOR_PAGE, POOR_SERVER } = process.env;

await onPage(PAGE, (page) => inSteps(page, [actsOnce, keepsDrafts, worksInManyTabs, tellsOfAWait, tellsOfCtrlC]));
await onPage(POOR_PAGE, (page) => inSteps(page, [tellsOfTheBudget, tellsOfAKilledServer]));

async function actsOnce(page) {
  const sent = [];
  page.on("request", (request) => request.method() === "POST" && sent.push(request.url().split("/api/")[1]));
  // The second click lands on the button that has taken the place of the first.
  const clickTwice = async (name, successor) => {
    await button(page, name).click();
    await button(page, successor).waitFor();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  };
  setMood("silent");
  await clickTwice("Start review", "Stop review");
  await clickTwice("Stop review", "Start review");
  await page.getByLabel("Question").fill("Why?");
  await clickTwice("Send", "Stop");
  await page.getByLabel("Question").fill("And why not?");
  await clickTwice("Stop", "Send");
  assert.deepEqual(sent.splice(0), ["review", "review/stop", "message", "message/stop"]);

  // With the page's timers held, the second Enter is sure to come as soon as the buttons have swapped.
  await page.clock.pauseAt(Date.now() + 1000);
  await button(page, "Start review").press("Enter");
  await button(page, "Stop review").press("Enter");
  await page.clock.resume();
  await page.getByLabel("Question").press("Enter");
  await page.getByLabel("Question").press("Enter");
  await button(page, "Stop").click();
  assert.deepEqual(sent, ["review", "message", "message/stop"]);
  await button(page, "Stop review").click();
  setMood("willing");
}

async function keepsDrafts(page) {
  await review(page, "2 findings (1 critical, 1 high).");
  await page.getByLabel("Question").fill("is that so?");
  await page.getByLabel("Base").fill("HEAD~");
  await page.reload();
  await button(listed(page, PERCENT), "Ask about it").click();
  await page.reload();
  await listed(page, PERCENT).waitFor();
  assert.match(await page.getByLabel("Question").inputValue(), /^About “.*” at src\/cart.ts:8: is that so\?$/);
  assert.equal(await page.getByLabel("Base").inputValue(), "HEAD~");
  await page.getByLabel("Base").fill("main");
}

async function worksInManyTabs(page) {
  const tabs = [];
  while (tabs.length < 7) {
    tabs.push(await page.context().newPage());
    await tabs.at(-1).goto(PAGE);
    await heading(tabs.at(-1), "2 findings (1 critical, 1 high).");
  }
  await button(tabs.at(-1), "Plan").click();
  for (const tab of [page, ...tabs]) await heading(tab, "No file needs a new review.");
  await tabs.at(-1).getByLabel("Question").fill("Which tab is this?");
  await tabs.at(-1).keyboard.press("Enter");
  for (const tab of tabs) {
    await tab.getByText("It does not round.").waitFor();
    assert.equal(await tab.getByRole("alert").count(), 0);
  }
  for (const tab of tabs) await tab.close();
}

async function tellsOfAWait(page) {
  setMood("limited");
  await button(page, "Review afresh").click();
  await heading(page, "Waiting for the model's service.");
  assert.match(await page.locator("#banner").innerText(), /next try in \d+s[^]*because.*Slow down/);
  await page.getByLabel("Question").fill("Are you there?");
  await page.keyboard.press("Enter");
  await page
    .locator("#turns")
    .getByText(/Waiting to try again, because.*Slow down/)
    .waitFor();
  await look(page, "waiting");
}

async function tellsOfCtrlC(page) {
  process.kill(Number(SERVER), "SIGINT");
  await page.getByRole("alert").getByText("was stopped in its terminal").waitFor();
  await heading(page, /^Review incomplete/);
  assert.equal(await page.getByText("Waiting to try again").filter({ visible: true }).count(), 0);
  assert.ok(await button(page, "Start review").isDisabled());
  await look(page, "ended");
}

async function tellsOfTheBudget(page) {
  await heading(page, "It would cost more than the budget to review 40 files.");
  await page.getByText("--max-cost").waitFor();
  await look(page, "over-budget");
}

async function tellsOfAKilledServer(page) {
  await review(page, "Reviewing…");
  process.kill(Number(POOR_SERVER), "SIGKILL");
  await heading(page, "The connection was lost during the review.");
  const facts = await page.locator("#facts").innerText();
  await page.waitForTimeout(1000);
  assert.equal(await page.locator("#facts").innerText(), facts);
  await look(page, "lost");
}
