// Numbers and places, spelled as the terminal spells them, and the labels of files.

/** What the change did to a file. Most files are modified, which needs no label. */
export const KIND_NAMES = { added: "new file", deleted: "deleted", renamed: "renamed", modified: "" };

/** What the review did with a file. */
export const STATUS_NAMES = {
  reviewed: "reviewed",
  unchanged: "reviewed earlier",
  skipped: "skipped",
  failed: "not reviewed",
  queued: "queued",
};

/** A run's line on coverage, in the words of those labels. @param {string} coverage */
export function coverageName(coverage) {
  return coverage.replace("unchanged", STATUS_NAMES.unchanged).replace("failed", STATUS_NAMES.failed);
}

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
export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

/** Such as `feature at 1a2b3c4`. @param {Revision} revision */
export function revisionName({ branch, commit }) {
  return [branch, commit?.slice(0, 7)].filter(Boolean).join(" at ");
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
