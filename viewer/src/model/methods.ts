/** Weights by method and by line. A stack counts once, however often it has the method. */
import type { Forest } from "./forest";

export interface Tally {
  /** A name, or a line. */
  key: number;
  type: number;
  self: number;
  total: number;
  baseSelf: number;
  baseTotal: number;
}

/** `keyOf` is below 0 for a node that does not count. */
function tally(forest: Forest, keyOf: (node: number) => number): Tally[] {
  const { self, total } = forest;
  const tallies = new Map<number, Tally & { open: number; heaviest: number }>();
  const enter = (node: number): boolean => {
    const key = keyOf(node);
    if (key < 0) return true;
    let sum = tallies.get(key);
    if (!sum) tallies.set(key, (sum = { key, type: 0, self: 0, total: 0, baseSelf: 0, baseTotal: 0, open: 0, heaviest: -1 }));
    sum.self += self.value[node];
    sum.baseSelf += self.base[node];
    if (sum.open++ === 0) {
      sum.total += total.value[node];
      sum.baseTotal += total.base[node];
    }
    if (total.value[node] > sum.heaviest) [sum.heaviest, sum.type] = [total.value[node], forest.type[node]];
    return true;
  };
  forest.walk(enter, (node) => {
    const sum = tallies.get(keyOf(node));
    if (sum) sum.open--;
  });
  return [...tallies.values()];
}

export function tallyMethods(forest: Forest): Tally[] {
  return tally(forest, (node) => (forest.isFrame(node) ? forest.name[node] : -1));
}

/** Line 0 has what is not known. */
export function tallyLines(forest: Forest, name: number): Tally[] {
  return tally(forest, (node) => (forest.name[node] === name ? forest.line[node] : -1)).sort((a, b) => b.total - a.total);
}

/** The method's nodes, without those that it reaches again by recursion. */
export function outermostCalls(forest: Forest, name: number): number[] {
  const nodes: number[] = [];
  forest.walk((node) => {
    const isCall = forest.name[node] === name && forest.isFrame(node);
    if (isCall) nodes.push(node);
    return !isCall;
  });
  return nodes;
}
