import { ROOT, type Tree } from "./tree";

/** 1 for each name that matches. */
export type Matches = Uint8Array;

/** Case-blind. Throws a SyntaxError for a bad regular expression. */
export function matchNames(tree: Tree, query: string, regex: boolean): Matches {
  // A class pasted from source code has dots where the profile has slashes.
  const fold = (text: string): string => text.toLowerCase().replace(/\//g, ".");
  const literal = fold(query);
  const pattern = regex ? new RegExp(query, "i") : undefined;
  const matches = Uint8Array.from(tree.names, (name) => Number(pattern?.test(name) ?? fold(name).includes(literal)));
  matches[tree.name[ROOT]] = 0;
  return matches;
}

/** The weight of the stacks through `focus` that have a match at or past it. Each stack counts once. */
export function matchedWeight(tree: Tree, matches: Matches, focus: number): number {
  let weight = 0;
  for (let node = focus; node < tree.end[focus]; ) {
    if (matches[tree.name[node]]) {
      weight += tree.total[node];
      node = tree.end[node];
    } else {
      node++;
    }
  }
  return weight;
}
