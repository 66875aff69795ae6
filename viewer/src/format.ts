/** Numbers and times as text. */
import type { Payload } from "./payload";

const MULTIPLES: Record<string, [number, string][] | undefined> = {
  ns: [[1, "ns"], [1e3, "µs"], [1e6, "ms"], [1e9, "s"], [60e9, "min"], [3600e9, "h"]],
  bytes: [[1, "B"], [2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"], [2 ** 40, "TiB"]],
};

export function formatCount(count: number): string {
  return count.toLocaleString("en-US");
}

export function formatSamples(count: number): string {
  return `${formatCount(count)} ${count === 1 ? "sample" : "samples"}`;
}

export function formatWeight(weight: number, { unit, scale }: Payload): string {
  const amount = weight * scale;
  const multiples = MULTIPLES[unit];
  if (!multiples) return formatCount(Math.round(amount)) + (unit === "count" ? "" : ` ${unit}`);
  const [size, symbol] = multiples.filter(([least]) => amount >= least).pop() ?? [1, ""];
  return `${Number((amount / size).toPrecision(3))} ${symbol}`.trim();
}

export function formatShare(part: number, whole: number): string {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

export function formatChange(before: number, now: number): string {
  if (now === 0) return "removed";
  if (before === 0) return "new";
  return `${now < before ? "−" : "+"}${((100 * Math.abs(now - before)) / before).toFixed(1)}%`;
}

/** In the reader's time zone, which it names. */
export function formatInstant(epochMs: number): string {
  return new Date(epochMs).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
}
