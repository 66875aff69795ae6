/** All that follows from the recording and the state. A step is redone only when what it reads has changed. */
import { hashName } from "../data/names";
import type { RecordedEvent, Recording } from "../data/recording";
import { formatShare, formatWeight } from "../format";
import { callees, makeRoomForRemoved, reversed, type Branch } from "./branch";
import { applyEdit } from "./edits";
import type { Forest } from "./forest";
import { findMatches, Search } from "./search";
import { Selection } from "./selection";
import type { State } from "./state";

const NARROW = "[narrow frames]";
const SELECTING = ["counts", "idle", "range", "baseline", "only", "finding", "group"] as const;

export class Scene {
  readonly event: RecordedEvent;
  readonly selection: Selection;
  readonly forest: Forest;
  readonly root: Branch;
  /** The frame that fills the width. */
  readonly focus: Branch;
  readonly search: Search | undefined;

  constructor(
    readonly recording: Recording,
    readonly state: State,
    before?: Scene,
  ) {
    const same = (...keys: (keyof State)[]): boolean =>
      keys.every((key) => JSON.stringify(before?.state[key]) === JSON.stringify(state[key]));
    const { events, payload } = recording;
    this.event = events.find(({ name }) => name === state.tab) ?? before?.event ?? events[payload.main];
    this.selection =
      before?.event === this.event && same(...SELECTING) ? before.selection : new Selection(recording, this.event, state);
    this.forest =
      before?.selection === this.selection && same("edits")
        ? before.forest
        : state.edits.reduce((forest, edit) => applyEdit(forest, edit, recording.own), this.selection.grow());
    this.root = before?.forest === this.forest && same("reversed") ? before.root : this.plant();
    this.focus = this.follow(state.zoom);
    if (before?.forest === this.forest && same("search", "regex")) {
      this.search = before.search;
    } else {
      const matches = findMatches(recording, state.search, state.regex);
      this.search = matches && new Search(this.forest, matches);
    }
  }

  get unit(): string {
    return this.state.counts ? "samples" : this.event.unit;
  }

  /** Whether the baseline's weight of a name may differ by chance alone. */
  isNoise(name: number): boolean {
    return this.event.noise.has(name);
  }

  /** --minwidth leaves some frames out. */
  shows(branch: Branch): boolean {
    const least = (this.root.total * this.recording.payload.minWidth) / 100;
    return !least || (Math.max(branch.total, branch.base) >= least && branch.text !== NARROW);
  }

  describeSearch(): string {
    const { search, root, focus, state } = this;
    if (!search) return state.search ? "Not a valid regular expression" : "";
    if (!search.findsAny) return "No frame matches";
    const weight = search.weightIn(root);
    const verb = state.search ? "matched" : "highlighted";
    const overall = `${formatShare(weight, root.total)} ${verb} (${formatWeight(weight, this.unit)})`;
    return focus === root ? overall : `${overall}, ${formatShare(search.weightIn(focus), focus.total)} of this zoom`;
  }

  private plant(): Branch {
    const root = this.state.reversed ? reversed(this.forest) : callees(this.forest);
    if (this.forest.compares) makeRoomForRemoved(root);
    return root;
  }

  /** As far as the path still exists. */
  private follow(hashes: number[]): Branch {
    let branch = this.root;
    for (const hash of hashes) {
      const next = branch.children().find((child) => hashName(child.text) === hash);
      if (!next) break;
      branch = next;
    }
    return branch;
  }
}

export function zoomTo(branch: Branch): Pick<State, "zoom"> {
  return { zoom: branch.path().map(({ text }) => hashName(text)) };
}
