/**
 * A frame as it is shown: the forest's nodes that have one path of names, from the root or from the leaves.
 * Its children are worked out when they are first asked for, so a view costs what it shows.
 */
import { FRAME_TYPES } from "../data/frame-types";
import { ROOT, type Forest, type Weights } from "./forest";

const FEW_CHILDREN = 8;

/** `at` is the node that gives the name, and `from` the one that gives the weight. */
type Emit = (at: number, from: number) => void;

interface Course {
  forest: Forest;
  weights: Weights;
  /** It runs from callers to callees. */
  down: boolean;
  /** Emits what follows one member of a branch. */
  step(branch: Branch, at: number, from: number, emit: Emit): void;
}

export class Branch {
  readonly depth: number;
  /** Pairs of `at` and `from`. */
  readonly members: number[] = [];
  total = 0;
  count = 0;
  base = 0;
  /** Its width: the total, and in a diff the baseline's weight of what is gone below it. */
  span = 0;
  private below: Branch[] | undefined;
  private mainType = -1;

  constructor(
    readonly course: Course,
    readonly name: number,
    readonly parent?: Branch,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get text(): string {
    return this.course.forest.names.all[this.name];
  }

  /** The frame type that has most of its weight. */
  get type(): number {
    if (this.mainType < 0) {
      const weights = this.members.length > 2 && this.total > 0 && this.parent ? this.typeWeights() : undefined;
      this.mainType = weights?.indexOf(Math.max(...weights)) ?? this.course.forest.type[this.parent ? this.members[0] : ROOT];
    }
    return this.mainType;
  }

  take(at: number, from: number): void {
    const { value, count, base } = this.course.weights;
    this.members.push(at, from);
    this.total += value[from];
    this.count += count[from];
    this.base += base[from];
    this.span = this.total || this.base;
  }

  typeWeights(): number[] {
    const { members, course } = this;
    const weights = FRAME_TYPES.map(() => 0);
    for (let i = 0; i < members.length; i += 2) weights[course.forest.type[members[i]]] += course.weights.value[members[i + 1]];
    return weights;
  }

  /** What ends in it. Only a course that runs down has any. */
  self(kind: keyof Weights): number {
    const column = this.course.forest.self[kind];
    return this.members.reduce((sum, node, i) => (i % 2 ? sum + column[node] : sum), 0);
  }

  /** By name. */
  children(): Branch[] {
    if (this.below) return this.below;
    const { course, members } = this;
    const { forest } = course;
    const found: Branch[] = [];
    // Most frames have few children, and a map for each would be most of a zoom's time.
    let byName: Map<number, Branch> | undefined;
    const emit: Emit = (at, from) => {
      const name = forest.name[at];
      if (found.length === FEW_CHILDREN) byName ??= new Map(found.map((other) => [other.name, other]));
      let child = byName ? byName.get(name) : found.find((other) => other.name === name);
      if (!child) {
        found.push((child = new Branch(course, name, this)));
        byName?.set(name, child);
      }
      child.take(at, from);
    };
    for (let i = 0; i < members.length; i += 2) course.step(this, members[i], members[i + 1], emit);
    if (found.length > 1) found.sort((a, b) => forest.names.compare(a.name, b.name));
    return (this.below = found);
  }

  heaviestFirst(): Branch[] {
    return [...this.children()].sort((a, b) => b.total - a.total || b.base - a.base);
  }

  /** From below the root down to itself. */
  path(): Branch[] {
    const path: Branch[] = this.parent ? [this] : [];
    for (let above = this.parent; above?.parent; above = above.parent) path.push(above);
    return path.reverse();
  }
}

function start(course: Course, name: number, nodes: Iterable<number>): Branch {
  const root = new Branch(course, name);
  for (const node of nodes) root.take(node, node);
  return root;
}

/** What these nodes call; none of them is below another. */
export function callees(forest: Forest, name = forest.name[ROOT], nodes = [ROOT]): Branch {
  const step: Course["step"] = (_branch, at, _from, emit) => {
    for (let child = forest.firstChild[at]; child !== ROOT; child = forest.nextSibling[child]) emit(child, child);
  };
  return start({ forest, weights: forest.total, down: true, step }, name, nodes);
}

export function callers(forest: Forest, name: number, nodes: number[]): Branch {
  const step: Course["step"] = (_branch, at, from, emit) => {
    if (forest.parent[at] !== ROOT) emit(forest.parent[at], from);
  };
  return start({ forest, weights: forest.total, down: false, step }, name, nodes);
}

/** Every stack from its leaf, below its groups. */
export function reversed(forest: Forest): Branch {
  const { parent, self, levels } = forest;
  const innermost = new Uint32Array(levels ? forest.size : 0);
  for (let node = 1; node < innermost.length; node++) innermost[node] = forest.isFrame(node) ? innermost[parent[node]] : node;
  const groupOf = (node: number, depth: number): number => (depth + 1 < levels ? parent[groupOf(node, depth + 1)] : innermost[node]);
  const step: Course["step"] = ({ depth }, at, from, emit) => {
    if (depth < levels) return emit(groupOf(from, depth), from);
    const next = depth === levels ? from : parent[at];
    if (forest.isFrame(next)) emit(next, from);
  };
  const leaves: number[] = [];
  for (let node = ROOT; node < forest.size; node++) if (self.value[node] || self.base[node]) leaves.push(node);
  return start({ forest, weights: self, down: false, step }, forest.name[ROOT], leaves);
}

/** Makes room in each frame for the removed code below it, as far as that could be seen without zooming far. */
export function makeRoomForRemoved(root: Branch): void {
  const least = root.base / 2000;
  const opened = root.total ? [root] : [];
  for (const branch of opened) for (const child of branch.children()) if (child.total && child.base > least) opened.push(child);
  for (const branch of opened.reverse()) for (const child of branch.children()) branch.span += child.span - child.total;
}
