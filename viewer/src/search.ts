import { formatShare, formatWeight } from "./format";
import type { Payload } from "./payload";
import { ROOT, type Tree } from "./tree";

/** 1 for each name that matches. */
export type Matches = Uint8Array;

/** Case-blind. Throws a SyntaxError for a bad regular expression. */
function matchNames(tree: Tree, query: string, regex: boolean): Matches {
  // A class pasted from source code has dots where the profile has slashes.
  const fold = (text: string): string => text.toLowerCase().replace(/\//g, ".");
  const literal = fold(query);
  const pattern = regex ? new RegExp(query, "i") : undefined;
  const matches = Uint8Array.from(tree.names, (name) => Number(pattern?.test(name) ?? fold(name).includes(literal)));
  matches[tree.name[ROOT]] = 0;
  return matches;
}

/** The weight of the stacks through `focus` that have a match at or past it. Each stack counts once. */
function matchedWeight(tree: Tree, matches: Matches, focus: number): number {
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

/** With no query, what --highlight chose. Nothing for a bad regular expression. */
export function findMatches(tree: Tree, query: string, regex: boolean): Matches | undefined {
  try {
    return query ? matchNames(tree, query, regex) : tree.highlighted;
  } catch {
    return undefined;
  }
}

export function describeMatches(
  tree: Tree,
  payload: Payload,
  matches: Matches | undefined,
  query: string,
  focus: number,
): string {
  if (!matches) return query ? "Not a valid regular expression" : "";
  if (!matches.includes(1)) return "No frame matches";
  const weight = matchedWeight(tree, matches, ROOT);
  const verb = query ? "matched" : "highlighted";
  const overall = `${formatShare(weight, tree.total[ROOT])} ${verb} (${formatWeight(weight, payload)})`;
  if (focus === ROOT) return overall;
  return `${overall}, ${formatShare(matchedWeight(tree, matches, focus), tree.total[focus])} of this zoom`;
}
