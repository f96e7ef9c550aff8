// The shop's files, and the mood of its model, for the scripts that change them behind the page's back.

import { readFileSync, writeFileSync } from "node:fs";
import { heading } from "./page.js";

export const [PERCENT, INJECTION] = ["percent is used as a fraction", "SQL injection through the coupon code"];
export const FAULTY = "subtotal * coupon.percent;";
export const MENDED = "Math.round((subtotal * coupon.percent) / 100);";

export const read = (path) => readFileSync(`${process.env.REPO}/${path}`, "utf8");
export const write = (path, text) => writeFileSync(`${process.env.REPO}/${path}`, text);

/** How the model answers from now on: "willing", "silent", "limited" or "refusing". */
export const setMood = (mood) => write("../mood", mood);

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const listed = (page, title) => page.locator("#findings .finding", { hasText: title });

export async function review(page, verdict) {
  const isStarted = page.waitForResponse("**/api/review");
  await button(page, "Start review").click();
  await isStarted;
  await heading(page, verdict);
}

/** Returns the text of the turn, once it has ended. */
export async function ask(page, question) {
  await page.getByLabel("Question").fill(question);
  await page.keyboard.press("Enter");
  const turn = page.locator(".turn:not(:has(.dot))", { hasText: question });
  await turn.waitFor();
  return turn.innerText();
}
