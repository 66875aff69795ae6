/** What src/formats/html.c writes into the page. docs/output.md describes the encoding. */

const VERSION = 1;
const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGIT_VALUES = Uint8Array.from({ length: 128 }, (_, code) => DIGITS.indexOf(String.fromCharCode(code)));

export interface Payload {
  version: number;
  /** Empty unless the user gave one. */
  title: string;
  /** The program that was profiled; empty if unknown. */
  subject: string;
  /** What the widths measure, as "CPU time". */
  measure: string;
  /** As options spell it: "cpu". */
  event: string;
  /** "ns", "bytes", or the plural of what was counted. */
  unit: string;
  /** Units in one step of weight. */
  scale: number;
  /** Milliseconds since the epoch; 0 if unknown. */
  start: number;
  /** Labels and their values. */
  facts: [string, string][];
  caveats: string[];
  /** Why there is nothing to draw; empty if there is something. */
  empty: string;
  reversed: boolean;
  icicle: boolean;
  names: string;
  tree: string;
  nodes: number;
  /** The view that the page opens on. */
  opens: "graph" | "tree";
  /** With --highlight: the numbers of the names that match. */
  highlighted?: string;
  /** With --diff: for each record of `tree`, the baseline's weight in units, scaled to this profile. */
  base?: string;
}

export function parsePayload(json: string): Payload {
  const payload = JSON.parse(json) as Payload;
  if (payload.version !== VERSION) {
    throw new Error(`Its data has version ${payload.version}, and this viewer reads version ${VERSION}.`);
  }
  return payload;
}

/** Each line begins with a digit that says how much of the name before it to keep. */
export function decodeNames(lines: string): string[] {
  let name = "";
  return lines.split("\n").map((line) => (name = name.slice(0, DIGIT_VALUES[line.charCodeAt(0)]) + line.slice(1)));
}

/** Whole numbers, five bits a digit, lowest first; a digit of 32 or more has another after it. */
export class NumberStream {
  private at = 0;

  constructor(private readonly text: string) {}

  get done(): boolean {
    return this.at >= this.text.length;
  }

  next(): number {
    let value = 0;
    for (let place = 1; ; place *= 32) {
      const digit = DIGIT_VALUES[this.text.charCodeAt(this.at++)] ?? 0;
      value += (digit % 32) * place;
      if (digit < 32) return value;
    }
  }
}
