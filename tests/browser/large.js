// A large review loses nothing on the page. It also prints how long the page takes, for docs/performance.md.

import assert from "node:assert/strict";
import { heading, look, onPage } from "./page.js";

await onPage(process.env.PAGE, async (page) => {
  const verdict = "100 findings (100 high).";
  await page.getByRole("heading", { name: verdict }).waitFor({ timeout: 300_000 });
  const { run } = await (await fetch(process.env.PAGE.replace("/?", "/api/state?"))).json();
  assert.equal(run.diffs.length, 1000);
  assert.ok(run.events.length >= 10_000, `${run.events.length} events`);

  // Each time is taken in the page, up to the frame after the work.
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  await page.reload();
  await page.locator("#findings .finding").first().waitFor();
  const times = { open: await page.evaluate(painted) };
  for (const tab of ["diff", "timeline", "details"]) {
    const before = await page.evaluate(
      (id) => [performance.now(), document.getElementById(id).click()][0],
      `tab-${tab}`,
    );
    times[tab] = (await page.evaluate(painted)) - before;
  }
  const spelled = Object.entries(times).map(([name, ms]) => `${name} ${Math.round(ms)} ms`);
  console.log(
    `${run.events.length} events, ${(JSON.stringify(run).length / 1e6).toFixed(1)} MB: ${spelled.join(", ")}`,
  );

  await heading(page, verdict);
  await page.keyboard.press("3");
  assert.equal(await page.locator(".lane").count(), run.events.filter(({ type }) => type === "agent_started").length);
  await look(page, "large");
  await page.keyboard.press("2");
  await page.locator(".file-link", { hasText: "file999.py" }).click();
  await page.getByText("value999_39").waitFor();
});
