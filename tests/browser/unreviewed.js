// A stopped review, a dropped connection, and no model at all.

import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { heading, look, onPage } from "./page.js";

// The page is reached through a relay, as through `ssh -L`, so that its connections can be cut.
const url = new URL(process.env.PAGE);
const [port, sockets] = [Number(url.port), new Set()];
const relay = net.createServer((near) => {
  const far = net.connect(port, "127.0.0.1");
  for (const socket of [near, far]) sockets.add(socket.on("error", () => socket.destroy()));
  near.pipe(far).pipe(near);
});
const cut = () => sockets.forEach((socket) => socket.destroy());
await once(relay.listen(0, "127.0.0.1").unref(), "listening");
url.port = relay.address().port;

await onPage(url.href, async (page) => {
  await page.getByRole("button", { name: "Chat" }).click();
  await page.getByRole("button", { name: "Start review" }).click();
  await page.locator(".lane.find .request").waitFor();
  cut();
  await page.getByText("The connection to agent-review is lost").waitFor();
  await page.getByRole("alert").waitFor({ state: "hidden" });
  assert.equal(await page.locator(".lane.find .request").count(), 1);

  await page.getByRole("button", { name: "Stop review" }).click();
  await heading(page, "Review incomplete: 3 of 3 files not reviewed.");
  await page.getByText("This is not an all-clear").waitFor();
  await look(page, "failed");
}).finally(cut);

await onPage(process.env.KEYLESS_PAGE, async (page) => {
  await heading(page, /No model is set up/);
  const choices = () => page.locator("#findings .finding").getByRole("button", { name: /^(Fix|Dismiss)$/ });
  await page.getByRole("tab", { name: "Findings" }).click();
  await page.locator("#findings .finding").waitFor();
  assert.equal(await choices().count(), 0);
  await page.getByRole("button", { name: "Start review" }).click();
  await heading(page, "Checks only: no model reviewed this change. The checks made 1 finding (1 high).");
  await page.getByRole("tab", { name: "Findings" }).click();
  await choices().waitFor();
  assert.deepEqual(await choices().allTextContents(), ["Dismiss"]);
  await page.getByLabel("Question").fill("Why?");
  await page.keyboard.press("Enter");
  await page.locator("#turns").getByText("ANTHROPIC_API_KEY").waitFor();
  await look(page, "checks-only");
});
