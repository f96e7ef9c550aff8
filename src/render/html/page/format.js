// Numbers and places, spelled as the terminal spells them.

/** @param {number | null} amount */
export function dollars(amount) {
  if (amount === null) return "unknown";
  return `$${amount.toFixed(amount > 0 && amount < 0.1 ? 4 : 2)}`;
}

/** @param {number} count */
export function tokens(count) {
  if (count < 1000) return String(count);
  return count < 999_950 ? `${(count / 1e3).toFixed(1)}k` : `${(count / 1e6).toFixed(2)}M`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)}s`;
  return `${Math.floor(ms / 60_000)}m ${String(Math.floor(ms / 1000) % 60).padStart(2, "0")}s`;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Place} place */
export function placeName({ path, line, end_line }) {
  return end_line > line ? `${path}:${line}-${end_line}` : `${path}:${line}`;
}

/** @param {string[]} paths @param {number} most */
export function somePaths(paths, most) {
  return paths.slice(0, most).join(", ") + (paths.length > most ? ` and ${paths.length - most} more` : "");
}

/** @param {Usage} usage */
export function promptTokens(usage) {
  return usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
}
