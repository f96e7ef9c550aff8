// A reader works through 24 findings in 44 files. The live page and the saved file both get this test.

import assert from "node:assert/strict";
import { assertInView, focusedTitle, heading, inSteps, look, onPage, settled } from "./page.js";

const { PAGE, COMMIT } = process.env;
const cards = (page, tab) => page.locator(`#${tab} .finding:visible`);
const card = (page, tab, path) => cards(page, tab).filter({ hasText: `${path}:` });
const search = (page, words) => page.getByLabel("Search findings and code").fill(words);
const scrolled = (page) => page.locator("main").evaluate((main) => main.scrollTop);

await onPage(PAGE, (page) =>
  inSteps(
    page,
    [
      namesTheBranchAndCommit,
      goesToALineAndBack,
      keepsItsPlaceInTheAddress,
      tabsToEveryFinding,
      stepsByKey,
      scrollsByKey,
      searchesTheCode,
      filtersAlikeInBothTabs,
      countsWithTheOtherFilters,
      labelsFiles,
    ],
    async () => {
      await page.goto("about:blank");
      await page.goto(PAGE);
      await heading(page, /^24 findings/);
    },
  ),
);

async function namesTheBranchAndCommit(page) {
  assert.match(
    await page.locator("#subject").innerText(),
    new RegExp(`feature at ${COMMIT.slice(0, 7)}[^]*base \\w{7}`),
  );
}

async function goesToALineAndBack(page) {
  for (const width of [1360, 390]) {
    await page.setViewportSize({ width, height: 860 });
    for (const path of ["shop/part39.py", "shop/part20.py", "shop/cart.py"]) {
      await card(page, "findings", path).getByRole("button", { name: "Show in diff" }).click();
      await assertInView(page.getByRole("region", { name: path }).locator(".row.flagged"));
      await assertInView(card(page, "diff", path).locator("h3"));
      assert.equal(await focusedTitle(page), `Fails in ${path}`);
      await page.goBack();
      await assertInView(card(page, "findings", path).locator("h3"));
      assert.equal(await focusedTitle(page), `Fails in ${path}`);
    }
  }
  await page.setViewportSize({ width: 1360, height: 860 });
  for (const tab of ["diff", "findings"]) {
    await page.keyboard.press("Enter");
    await assertInView(card(page, tab, "shop/cart.py").locator("h3"));
  }
}

async function keepsItsPlaceInTheAddress(page) {
  await search(page, "part3");
  await page.getByLabel("Severity").selectOption("high");
  await card(page, "findings", "shop/part37.py").getByRole("button", { name: "Show in diff" }).click();
  assert.match(page.url(), /#diff\?q=part3&severity=high&finding=\w+$/);
  await page.reload();
  await assertInView(card(page, "diff", "shop/part37.py").locator("h3"));
  assert.equal(await focusedTitle(page), "Fails in shop/part37.py");
  assert.equal(await page.getByLabel("Search findings and code").inputValue(), "part3");
  assert.equal(await page.getByLabel("Severity").inputValue(), "high");
  await page.keyboard.press("4");
  await page.reload();
  await assertInView(page.locator("#headline"));
  await page.goBack();
  await assertInView(card(page, "diff", "shop/part37.py").locator("h3"));

  await page.goto(`${PAGE}#nowhere?state=none&finding=gone&file=%22&line=x`);
  await page.getByRole("button", { name: "Clear the filter" }).click();
  assert.equal(await page.evaluate(() => document.activeElement.id), "state");
  assert.equal(await cards(page, "findings").count(), 24);
}

async function tabsToEveryFinding(page) {
  await page.keyboard.press("2");
  const reached = new Set();
  for (let presses = 0; presses < 24 * 7 && reached.size < 24; presses++) {
    await page.keyboard.press("Tab");
    const title = await focusedTitle(page);
    if (title) reached.add(title);
  }
  assert.equal(reached.size, 24);
  await assertInView(page.locator(":focus h3"));
}

async function stepsByKey(page) {
  for (const tab of ["1", "2"]) {
    await page.keyboard.press(tab);
    const reached = new Set();
    for (let presses = 0; presses < 24; presses++) {
      await page.keyboard.press("j");
      reached.add(await focusedTitle(page));
    }
    assert.equal(reached.size, 24);
    await page.keyboard.press("k");
    await assertInView(page.locator(":focus h3"));
    await assertInView(page.getByText("23 of 24 findings"));
  }
  assert.match(await page.getByRole("button", { name: "Next finding" }).innerText(), /j/);
  assert.equal(await focusedTitle(page), "Fails in shop/part38.py");
  await page.keyboard.press("J");
  await assertInView(page.getByRole("region", { name: "shop/part39.py" }).locator(".row.heading").first());
  await page.getByRole("button", { name: "Previous file" }).dblclick();
  assert.match(page.url(), /file=shop%2Fpart37.py$/);

  // After scrolling away, the next finding is the next one on the screen.
  await page.keyboard.press("Home");
  await page.waitForFunction(() => document.querySelector("main").scrollTop === 0);
  await page.keyboard.press("j");
  assert.equal(await focusedTitle(page), "Fails in shop/cart.py");
  await look(page, "stepping");
}

async function scrollsByKey(page) {
  await page.getByRole("tab", { name: "Diff" }).click();
  for (const leave of [() => document.activeElement.blur(), () => document.getElementById("search").focus()]) {
    await page.evaluate(leave);
    const before = await scrolled(page);
    await page.keyboard.press("PageDown");
    await page.waitForFunction((before) => document.querySelector("main").scrollTop > before + 400, before);
    await settled(page);
  }
}

async function searchesTheCode(page) {
  await page.keyboard.press("2");
  assert.ok(await page.evaluate(() => window.find("rare_name")), "the browser's own search finds it");
  await page.keyboard.press("/");
  await page.keyboard.type("RARE_name(");
  await assertInView(page.locator(".row.current", { hasText: "rare_name(8)" }));
  assert.deepEqual(await page.locator(".file-link:visible").allTextContents(), ["part08.pyshop/", "table.pyshop/"]);
  await page.keyboard.press("Enter");
  await page.keyboard.press("n");
  await assertInView(page.locator(".row:focus", { hasText: "rare_name(1900)" }));
  assert.equal((await page.locator(".row:focus mark").allTextContents()).join(""), "rare_name(");
  await assertInView(page.getByText("2 of 2 matches"));
  await look(page, "search");
  await search(page, "part12.py:40");
  assert.match(await page.locator(".row.current").innerText(), /^\s*40\s+value12_40 /);
}

async function filtersAlikeInBothTabs(page) {
  const id = await card(page, "findings", "shop/cart.py").getAttribute("data-finding");
  for (const tab of ["findings", "diff"]) {
    await page.locator(`#tab-${tab}`).click();
    for (const words of ["shop/cart.py:4", "cart.py:3-5", "unit_price", "security", "CRITICAL cart", id]) {
      await search(page, words);
      assert.deepEqual(await cards(page, tab).locator("h3").allTextContents(), ["Fails in shop/cart.py"], words);
    }
    await search(page, "shop/cart.py:400");
    await assertInView(page.locator(`#${tab}`).getByText("Nothing matches the filter"));
  }
  await look(page, "no-match");
}

async function countsWithTheOtherFilters(page) {
  const options = (name) => page.getByLabel(name).locator("option").allTextContents();
  await page.getByLabel("Category").selectOption("security");
  assert.equal((await options("State"))[0], "Open (1)");
  assert.equal(await page.locator("#count-findings").innerText(), "1");
  await page.getByText("The filter hides 23 open findings.").waitFor();
  await search(page, "part3");
  assert.deepEqual((await options("Category")).slice(1, 3), ["Bug (10)", "Security (0)"]);
  assert.equal(await page.locator("#count-diff").innerText(), "10");
}

async function labelsFiles(page) {
  await page.keyboard.press("2");
  const labels = (name) => page.getByRole("region", { name }).locator("> header .badge").allTextContents();
  // The saved file is of a second run, which reused every review.
  const status = PAGE.endsWith(".html") ? "reviewed earlier" : "reviewed";
  assert.deepEqual(await labels("shop/cart.py"), [status]);
  assert.deepEqual(await labels("shop/part20.py"), ["new file", status]);
  assert.equal((await labels("shop/gone.py"))[0], "deleted");
  assert.equal((await labels("shop/moved.py"))[0], "renamed");
  assert.doesNotMatch(await page.locator("#run").textContent(), /unchanged/);
}
