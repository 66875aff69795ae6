/** The page's data, decoded. It never changes afterwards, but for the names that the viewer adds. */
import { Columns } from "./columns";
import { Names } from "./names";
import { parsePayload, type EventFacts, type Payload } from "./payload";

/** All stacks, as columns. Node 0 is the root, and a parent comes before its children. */
export interface Stacks {
  parent: Uint32Array;
  name: Uint32Array;
  line: Uint32Array;
  type: Uint8Array;
}

/** All that is known of a sample but its stack, time and weight. */
export interface Context {
  threadName: string;
  /** 0 where there is none. */
  tid: number;
  state: string;
  /** The thread only waited for work. */
  idle: boolean;
  /** A bit for each finding that the sample belongs to. */
  findings: number;
  labels: Map<string, string>;
}

/** Samples, as columns. */
export interface Rows {
  node: Float64Array;
  context: Float64Array;
  tick: Float64Array;
  count: Float64Array;
  /** In the event's unit. */
  value: Float64Array;
}

export interface RecordedEvent extends EventFacts {
  rows: Rows;
  baseRows: Rows;
  /** Of a diff: the names whose change may be chance. */
  noise: Set<number>;
}

/** Times are milliseconds since the start. */
export interface Pause {
  kind: number;
  start: number;
  duration: number;
  name: string;
}

export interface Reading {
  /** An `enum reading_kind`. */
  kind: number;
  time: number;
  value: number;
}

export interface Recording {
  payload: Payload;
  names: Names;
  highlighted: Float64Array;
  /** The names of the application's own methods. */
  own: Set<number>;
  stacks: Stacks;
  contexts: Context[];
  events: RecordedEvent[];
  pauses: Pause[];
  readings: Reading[];
}

function readNames(columns: Columns): Names {
  const kept = columns.numbers();
  const rests = columns.text().split("\n");
  let name = "";
  return new Names(Array.from(kept, (length, i) => (name = name.slice(0, length) + rests[i])));
}

function readStacks(columns: Columns): Stacks {
  const [names, lines, steps, fresh, types] = columns.several(5);
  for (let i = 1; i < names.length; i++) {
    if (!names[i]) lines[i] += lines[i - 1];
    names[i] += names[i - 1];
  }
  const size = steps.length + 1;
  const [parent, name, line, place] = [0, 1, 2, 3].map(() => new Uint32Array(size));
  const type = new Uint8Array(size);
  type.set(types, 1);
  place[0] = names.length;
  const callees = Array.from({ length: names.length + 1 }, (): number[] => []);
  const later: number[] = [];
  for (let node = 1, caller = 0, taken = 0; node < size; node++) {
    const step = steps[node - 1];
    const known = callees[place[caller]];
    if (step < 4) known.push(fresh[taken++]);
    place[node] = known[(step >>> 2 || known.length) - 1];
    parent[node] = caller;
    name[node] = names[place[node]];
    line[node] = lines[place[node]];
    if (step & 1) later.push(caller);
    caller = step & 2 ? node : (later.pop() ?? 0);
  }
  return { parent, name, line, type };
}

function readContexts(columns: Columns, names: string[], states: string[]): Context[] {
  const [threads, tids, flags, findings, labelCounts, pairs] = columns.several(6);
  let at = 0;
  const nextLabel = (): [string, string] => [names[pairs[at++]], names[pairs[at++]]];
  return Array.from(threads, (thread, i) => ({
    threadName: names[thread],
    tid: tids[i],
    state: states[flags[i] >> 1],
    idle: (flags[i] & 1) === 1,
    findings: findings[i],
    labels: new Map(Array.from({ length: labelCounts[i] }, nextLabel)),
  }));
}

function readRows(columns: Columns, scale: number): Rows {
  const [node, context, tick, count, value] = columns.several(5);
  for (let i = 0; i < node.length; i++) {
    value[i] *= scale;
    if (i === 0) continue;
    if (!node[i] && !context[i]) tick[i] += tick[i - 1];
    if (!node[i]) context[i] += context[i - 1];
    node[i] += node[i - 1];
  }
  return { node, context, tick, count, value };
}

function readEvent(columns: Columns, facts: EventFacts): RecordedEvent {
  const [scale] = columns.numbers();
  const [rows, baseRows] = [readRows(columns, scale), readRows(columns, scale)];
  return { ...facts, rows, baseRows, noise: new Set(columns.numbers()) };
}

function readVitals(columns: Columns, names: string[]): Pick<Recording, "pauses" | "readings"> {
  const [kinds, starts, durations, causes, readingKinds, times, values] = columns.several(7);
  return {
    pauses: Array.from(kinds, (kind, i) => ({
      kind,
      start: starts[i] / 1000,
      duration: durations[i] / 1000,
      name: names[causes[i]],
    })),
    readings: Array.from(readingKinds, (kind, i) => ({ kind, time: times[i] / 1000, value: values[i] })).sort(
      (a, b) => a.time - b.time,
    ),
  };
}

export async function readRecording(json: string): Promise<Recording> {
  const payload = parsePayload(json);
  const columns = await Columns.inflate(payload.columns);
  const names = readNames(columns);
  return {
    payload,
    names,
    highlighted: columns.numbers(),
    own: new Set(columns.numbers()),
    stacks: readStacks(columns),
    contexts: readContexts(columns, names.all, payload.states),
    events: payload.events.map((facts) => readEvent(columns, facts)),
    ...readVitals(columns, names.all),
  };
}
