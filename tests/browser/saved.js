// The file that --format html writes shows the same run, with no server.

import assert from "node:assert/strict";
import { heading, look, onPage } from "./page.js";

await onPage(process.env.PAGE, async (page) => {
  await heading(page, "2 findings (1 critical, 1 high).");
  assert.equal(await page.getByRole("button", { name: /Start review|Chat|Ask about it/ }).count(), 0);
  await look(page, "saved");
  await page.getByRole("button", { name: "Show in diff" }).first().click();
  await page.locator("#diff").getByText("</script><img src=/leak").waitFor();
  await page.getByRole("tab", { name: "Timeline" }).click();
  await page.getByTitle("Bash").click();
  assert.match(await page.getByRole("dialog").innerText(), /npm test/);
});
