/** All that the reader has chosen. It lives in the URL's fragment, so a link keeps the view. */
import type { Payload } from "../data/payload";
import { labelFacet } from "./facets";

/** From and up to, in milliseconds since the start; or nothing. */
export type Range = number[];

export interface State {
  /** An event's name, or FINDINGS. */
  tab: string;
  view: string;
  search: string;
  regex: boolean;
  reversed: boolean;
  icicle: boolean;
  /** Samples are counted, in place of their weights. */
  counts: boolean;
  /** Threads that only wait for work are shown. */
  idle: boolean;
  range: Range;
  baseline: Range;
  /** The choices of facets.ts. */
  only: string[];
  /** The facets that give each stack its roots, with tabs between them; or empty. */
  group: string;
  /** Counted from 1; 0 for none. */
  finding: number;
  /** Those of edits.ts, in their order. */
  edits: string[];
  /** The hashes of the names from the root to the frame that fills the width. */
  zoom: number[];
  /** In the table of methods. */
  method: string;
  sort: string;
  /** The heatmap's level, counted from 1; 0 fits the window. */
  level: number;
  panel: boolean;
  theme: string;
}

export const FINDINGS = "findings";

const RADIXES: Record<string, number | undefined> = { range: 10, baseline: 10, zoom: 36 };

export function firstState(payload: Payload): State {
  return {
    tab: payload.events[payload.main].name,
    view: payload.opens,
    search: "",
    regex: false,
    reversed: payload.reversed,
    icicle: payload.icicle,
    counts: false,
    idle: false,
    range: [],
    baseline: [],
    only: [],
    group: [...(payload.threads ? ["thread"] : []), ...payload.groups.map(labelFacet)].join("\t"),
    finding: 0,
    edits: [],
    zoom: [],
    method: "",
    sort: "",
    level: 0,
    panel: false,
    theme: "",
  };
}

type Value = State[keyof State];

function spell(key: string, value: Value): string[] {
  if (!Array.isArray(value)) return [String(typeof value === "boolean" ? Number(value) : value)];
  const radix = RADIXES[key];
  return radix ? [(value as number[]).map((number) => number.toString(radix)).join("-")] : (value as string[]);
}

function parse(key: string, texts: string[], usual: Value): Value {
  const radix = RADIXES[key];
  if (radix) {
    const numbers = texts[0].split("-").map((text) => parseInt(text, radix));
    const isValid = key === "zoom" || (numbers.length === 2 && numbers[0] < numbers[1]);
    return isValid && !numbers.some(isNaN) ? numbers : usual;
  }
  if (typeof usual === "boolean") return texts[0] === "1";
  if (typeof usual === "number") return Math.max(0, parseInt(texts[0], 10) || 0);
  return Array.isArray(usual) ? texts : texts[0];
}

/** Only what differs from the first state. */
export function toFragment(state: State, first: State): string {
  const fragment = new URLSearchParams();
  for (const key of Object.keys(first) as (keyof State)[]) {
    const texts = spell(key, state[key]);
    if (String(texts) !== String(spell(key, first[key]))) for (const text of texts) fragment.append(key, text);
  }
  return fragment.toString();
}

export function fromFragment(fragment: string, first: State): State {
  const given = new URLSearchParams(fragment.replace(/^#/, ""));
  const state: Record<string, Value> = { ...first };
  for (const key of Object.keys(first)) if (given.has(key)) state[key] = parse(key, given.getAll(key), state[key]);
  return state as unknown as State;
}

export function toggled(list: string[], item: string): string[] {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
