// Where the reader is: the tab, the filter, and a finding or a line. It lives in the page's address,
// as in `#diff?q=cart&finding=3f0c91ab`, so that Back, a reload and a link all return to it.

/**
 * @typedef {{ q: string, state: string, severity: string, category: string }} Filter
 * @typedef {{ finding: string, file: string, line: string }} Spot A removed line has a minus before its old number.
 * @typedef {{ tab: string } & Filter & Spot} Address With no tab, the run's phase chooses one.
 */

/** @type {Filter} */
export const NO_FILTER = { q: "", state: "open", severity: "low", category: "" };
/** @type {Spot} */
export const NO_SPOT = { finding: "", file: "", line: "" };
/** @type {Record<string, string>} */
const UNWRITTEN = { ...NO_FILTER, ...NO_SPOT };

/** @returns {Address} */
export function readAddress() {
  const [, tab = "", query] = location.hash.match(/^#(\w*)\??(.*)/) ?? [];
  return { ...NO_FILTER, ...NO_SPOT, ...Object.fromEntries(new URLSearchParams(query)), tab };
}

/**
 * @param {Partial<Address>} changes
 * @param {"push" | "replace"} how Back returns from an address that was pushed.
 */
export function writeAddress(changes, how = "replace") {
  const { tab, ...fields } = { ...readAddress(), ...changes };
  const query = new URLSearchParams(Object.entries(fields).filter(([name, value]) => value !== UNWRITTEN[name]));
  const hash = `#${tab}${query.size ? `?${query}` : ""}`;
  if (hash !== (location.hash || "#")) history[`${how}State`](null, "", hash);
}
