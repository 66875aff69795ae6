/** What a frame's colour says. Keys name colours in palette.css; src/formats/svg.c chooses alike. */
import { FRAME_TYPES } from "./frame-types";
import { ROOT, type Tree } from "./tree";

export interface Paint {
  key: string;
  label: string;
  /** Goes before the name, so that colour is not the only sign. */
  mark?: string;
}

/** Of the larger of the two weights. */
const SOME_CHANGE = 0.05;
const MUCH_CHANGE = 1 / 3;

const CHANGES = {
  added: { key: "added", label: "New", mark: "+ " },
  muchGrown: { key: "much-grown", label: "Much grown", mark: "▲ " },
  grown: { key: "grown", label: "Grown", mark: "▲ " },
  same: { key: "same", label: "About the same" },
  shrunk: { key: "shrunk", label: "Shrunk", mark: "▼ " },
  muchShrunk: { key: "much-shrunk", label: "Much shrunk", mark: "▼ " },
  removed: { key: "removed", label: "Removed", mark: "× " },
};

export function paintOf(tree: Tree, node: number): Paint {
  if (!tree.base) return FRAME_TYPES[tree.type[node]];
  const [before, now] = [tree.base[node], tree.total[node]];
  if (now === 0) return CHANGES.removed;
  if (before === 0) return CHANGES.added;
  const change = Math.abs(now - before) / Math.max(now, before);
  if (change < SOME_CHANGE) return CHANGES.same;
  if (change < MUCH_CHANGE) return now > before ? CHANGES.grown : CHANGES.shrunk;
  return now > before ? CHANGES.muchGrown : CHANGES.muchShrunk;
}

/** Of frame types, only those that the graph has. */
export function legendOf(tree: Tree): Paint[] {
  if (tree.base) return Object.values(CHANGES);
  return [...new Set(tree.type.subarray(ROOT + 1))].map((type) => FRAME_TYPES[type]).sort((a, b) => a.rank - b.rank);
}
