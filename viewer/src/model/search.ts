import type { Recording } from "../data/recording";
import type { Branch } from "./branch";
import { ROOT, type Forest } from "./forest";

/** 1 for each name that matches. */
export type Matches = Uint8Array;

const MOST_FOUND = 1000;

/** Case-blind. With no query, what --highlight chose. Nothing for a bad regular expression. */
export function findMatches({ names, payload, highlighted }: Recording, query: string, regex: boolean): Matches | undefined {
  const matches = new Uint8Array(names.all.length);
  if (!query) {
    for (const name of highlighted) matches[name] = 1;
    return payload.highlights ? matches : undefined;
  }
  // A class pasted from source code has dots where the profile has slashes.
  const fold = (text: string): string => text.toLowerCase().replace(/\//g, ".");
  const literal = fold(query);
  try {
    const pattern = regex ? new RegExp(query, "i") : undefined;
    names.all.forEach((name, id) => (matches[id] = Number(pattern?.test(name) ?? fold(name).includes(literal))));
  } catch {
    return undefined;
  }
  return matches;
}

/** 1 for each node that matches, or has a match among its callers. */
export function matchedAbove(tree: Pick<Forest, "parent" | "name">, size: number, matches: Matches): Uint8Array {
  const marks = new Uint8Array(size);
  for (let node = ROOT + 1; node < size; node++) marks[node] = marks[tree.parent[node]] | matches[tree.name[node]];
  return marks;
}

/** A search on one forest. */
export class Search {
  /** For each node, the weight of the stacks through it that have a match anywhere. */
  private readonly weights: Float64Array;
  private readonly above: Uint8Array;
  private readonly below: Uint8Array;

  constructor(
    private readonly forest: Forest,
    readonly matches: Matches,
  ) {
    const { size, parent, name, self, total } = forest;
    this.above = matchedAbove(forest, size, matches);
    this.below = new Uint8Array(size);
    this.weights = new Float64Array(size);
    for (let node = size - 1; node > ROOT; node--) {
      if (!total.value[node] && !total.base[node]) continue;
      this.weights[node] += this.above[node] * self.value[node];
      this.weights[parent[node]] += this.weights[node];
      this.below[parent[node]] |= this.below[node] |= matches[name[node]];
    }
  }

  get findsAny(): boolean {
    return this.below[ROOT] === 1;
  }

  /** Of the stacks through a branch, the weight of those with a match. Each counts once. */
  weightIn({ members, course }: Branch): number {
    const of = (node: number): number => (course.down ? this.weights[node] : this.above[node] * this.forest.self.value[node]);
    return members.reduce((sum, node, i) => (i % 2 ? sum + of(node) : sum), 0);
  }

  /** The matches nearest the root, heaviest first. */
  outermost(root: Branch): Branch[] {
    const found: Branch[] = [];
    const marks = root.course.down ? this.below : this.above;
    for (const open = [root]; open.length && found.length < MOST_FOUND; ) {
      const branch = open.pop() as Branch;
      if (branch !== root && this.matches[branch.name]) found.push(branch);
      else if (branch.members.some((node, i) => marks[node] && (i % 2 === 0 || branch.depth < 2))) {
        for (const child of branch.heaviestFirst().reverse()) open.push(child);
      }
    }
    return found.sort((a, b) => b.total - a.total);
  }
}
