/** From the recording's samples to those that the reader chose. */
import { MARKER } from "../data/frame-types";
import type { RecordedEvent, Recording, Rows } from "../data/recording";
import { groupFacets, groupName, meetsChoices } from "./facets";
import { Forest, ROOT } from "./forest";
import type { Range, State } from "./state";

/** The samples of the profile or of its baseline. */
interface Side {
  rows: Rows;
  range: Range;
  scale: number;
}

interface Group {
  /** Those of its roots. */
  names: number[];
  /** On each side. */
  lists: number[][];
}

export class Selection {
  /** For each context, whether its samples are chosen. */
  readonly kept: boolean[];
  /** For each context, its weight in the chosen time, whatever else was chosen. */
  readonly contextWeights: Float64Array;
  /** The weight that waits for work, and all weight, of what passes the other filters. */
  readonly idle: { weight: number; of: number; hidden: boolean };
  readonly weight: "count" | "value";
  private readonly sides: Side[];

  constructor(
    private readonly recording: Recording,
    readonly event: RecordedEvent,
    private readonly state: State,
  ) {
    const { contexts } = recording;
    this.weight = state.counts ? "count" : "value";
    this.sides = this.chooseSides();
    this.contextWeights = new Float64Array(contexts.length);
    const { rows } = event;
    const weights = rows[this.weight];
    this.eachRow(this.sides[0], (row) => (this.contextWeights[rows.context[row]] += weights[row]));

    const meets = meetsChoices(state.only);
    const bit = 2 ** (state.finding - 1);
    const passes = contexts.map((context) => meets(context) && (!state.finding || Math.floor(context.findings / bit) % 2 === 1));
    const sum = (idle: boolean): number =>
      this.contextWeights.reduce((total, weight, i) => total + (passes[i] && contexts[i].idle === idle ? weight : 0), 0);
    const [idle, busy] = [sum(true), sum(false)];
    // Where nothing had work, hiding would leave an empty page.
    this.idle = { weight: idle, of: idle + busy, hidden: !state.idle && (busy > 0 || idle === 0) };
    this.kept = passes.map((passed, i) => passed && !(this.idle.hidden && contexts[i].idle));
  }

  private chooseSides(): Side[] {
    const { recording, event, state } = this;
    const { ticks, grain, diff } = recording.payload;
    const whole = [0, (ticks * grain) / 1e6];
    const range = ticks && state.range.length ? state.range : [];
    const own = { rows: event.rows, range, scale: 1 };
    if (diff) return [own, { rows: event.baseRows, range, scale: event.baseScale }];
    if (!ticks || !state.baseline.length) return [own];
    const length = ([from, to]: Range): number => Math.max(Math.min(to, whole[1]) - from, grain / 1e6);
    const scale = length(range.length ? range : whole) / length(state.baseline);
    return [own, { rows: event.rows, range: state.baseline, scale }];
  }

  private eachRow({ rows, range }: Side, visit: (row: number) => void): void {
    const [from, to] = range.length ? range.map((ms) => (ms * 1e6) / this.recording.payload.grain) : [0, Infinity];
    for (let row = 0; row < rows.tick.length; row++) if (rows.tick[row] >= from && rows.tick[row] < to) visit(row);
  }

  /** Without facets there is one group, with no names. */
  private groupRows(facets: string[]): Iterable<Group> {
    const { contexts } = this.recording;
    const groups = new Map<string, Group>();
    const lists = contexts.map((context, i) => {
      if (!this.kept[i]) return undefined;
      const names = facets.map((facet) => this.recording.names.add(groupName(facet, context)));
      const key = names.join();
      if (!groups.has(key)) groups.set(key, { names, lists: [[], []] });
      return groups.get(key)?.lists;
    });
    this.sides.forEach((side, i) => this.eachRow(side, (row) => lists[side.rows.context[row]]?.[i].push(row)));
    return groups.values();
  }

  grow(): Forest {
    const { stacks } = this.recording;
    const facets = groupFacets(this.state.group);
    const forest = new Forest(this.recording.names, facets.length, this.sides.length > 1, stacks.parent.length + 1);
    // A node's copy counts only if it was made for the present group, and so comes after that group's root.
    const copies = new Uint32Array(stacks.parent.length);
    const path: number[] = [];
    for (const { names, lists } of this.groupRows(facets)) {
      const top = names.reduce((above, name) => forest.add(above, name, MARKER, 0), ROOT);
      const copy = (node: number): number => {
        for (; node !== ROOT && copies[node] <= top; node = stacks.parent[node]) path.push(node);
        let at = node === ROOT ? top : copies[node];
        for (let next = path.pop(); next !== undefined; next = path.pop()) {
          // A stack that was read from text may begin with its thread already.
          if (at === top && names.includes(stacks.name[next])) continue;
          at = copies[next] = forest.add(at, stacks.name[next], stacks.type[next], stacks.line[next]);
        }
        return at;
      };
      this.sides.forEach(({ rows, scale }, isBase) => {
        const weights = rows[this.weight];
        for (const row of lists[isBase]) {
          const node = copy(rows.node[row]);
          (isBase ? forest.self.base : forest.self.value)[node] += weights[row] * scale;
          if (!isBase) forest.self.count[node] += rows.count[row];
        }
      });
    }
    return forest.finish();
  }
}
