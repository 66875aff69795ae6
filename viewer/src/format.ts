/** Numbers and times as text. */

const MULTIPLES: Record<string, [number, string][] | undefined> = {
  ns: [[1, "ns"], [1e3, "µs"], [1e6, "ms"], [1e9, "s"], [120e9, "min"], [7200e9, "h"]],
  bytes: [[1, "B"], [2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"], [2 ** 40, "TiB"]],
};
/** These begin at twice their size. */
const LATE = ["min", "h"];

export function formatCount(count: number): string {
  return Math.round(count).toLocaleString("en-US");
}

export function formatSamples(count: number): string {
  return `${formatCount(count)} ${count === 1 ? "sample" : "samples"}`;
}

export function formatWeight(amount: number, unit: string): string {
  const multiples = MULTIPLES[unit];
  if (unit === "samples") return formatSamples(amount);
  if (!multiples) return formatCount(amount) + (unit === "count" ? "" : ` ${unit}`);
  const [least, symbol] = multiples.filter(([size]) => amount >= size).pop() ?? [1, ""];
  return `${Number((amount / (LATE.includes(symbol) ? least / 2 : least)).toPrecision(3))} ${symbol}`.trim();
}

export function formatMs(ms: number): string {
  return formatWeight(ms * 1e6, "ns");
}

export function formatShare(part: number, whole: number, decimals = 2): string {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  const least = 10 ** -decimals;
  return percent > 0 && percent < least / 2 ? `<${least.toFixed(decimals)}%` : `${percent.toFixed(decimals)}%`;
}

export function formatChange(before: number, now: number): string {
  if (before === 0 || now === 0) return before ? "removed" : now ? "new" : "";
  return `${now < before ? "−" : "+"}${((100 * Math.abs(now - before)) / before).toFixed(1)}%`;
}

export function formatDifference(before: number, now: number, unit: string): string {
  const size = formatWeight(Math.round(Math.abs(now - before)), unit);
  return Math.abs(now - before) < 0.5 ? "0" : `${now < before ? "−" : "+"}${size}`;
}

/** In the reader's time zone, which it names. */
export function formatInstant(epochMs: number): string {
  return new Date(epochMs).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
}

/** Since the start of the recording: "2.5 s", "1:05", "2:00:00". */
export function formatOffset(ms: number): string {
  if (ms < 60000) return `${Number((ms / 1000).toFixed(3))} s`;
  const clock = new Date(ms % 3600000).toISOString().slice(14, 23).replace(".000", "");
  return ms < 3600000 ? clock.replace(/^0/, "") : `${Math.floor(ms / 3600000)}:${clock}`;
}

export function formatRange([from, to]: number[]): string {
  return `${formatOffset(from)} to ${formatOffset(to)}`;
}
