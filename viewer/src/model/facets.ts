/** What samples can be filtered and grouped by: their thread, its pool, its state, and each key of their labels. */
import type { Context } from "../data/recording";

const LABEL = "label:";

export function labelFacets(contexts: Context[]): string[] {
  return [...new Set(contexts.flatMap((context) => [...context.labels.keys()]))].sort().map((key) => LABEL + key);
}

export function facetTitle(facet: string): string {
  return facet.startsWith(LABEL) ? facet.slice(LABEL.length) : facet;
}

export function facetValue(facet: string, { threadName, tid, state, labels }: Context): string {
  if (facet === "thread") return `${threadName} ${tid ? `tid=${tid}` : ""}`.trim() || "unknown thread";
  if (facet === "pool") return threadName.replace(/\d+(?=\W*$)/, "*") || "unnamed threads";
  if (facet === "state") return state;
  return labels.get(facetTitle(facet)) ?? "(none)";
}

/** The root frame that grouping adds. */
export function groupName(facet: string, context: Context): string {
  return `[${facet.startsWith(LABEL) ? `${facetTitle(facet)}=` : ""}${facetValue(facet, context)}]`;
}

/** No name has a tab. */
export function choiceOf(facet: string, value: string): string {
  return `${facet}\t${value}`;
}

/** A sample has to meet one choice of each facet that has any. Threads and pools count as one facet. */
export function meetsChoices(choices: string[]): (context: Context) => boolean {
  const chosen = new Set(choices);
  const families = new Map<string, Set<string>>();
  for (const [facet] of choices.map((choice) => choice.split("\t"))) {
    const family = facet === "pool" ? "thread" : facet;
    families.set(family, (families.get(family) ?? new Set<string>()).add(facet));
  }
  const lists = [...families.values()].map((facets) => [...facets]);
  return (context) =>
    lists.every((facets) => facets.some((facet) => chosen.has(choiceOf(facet, facetValue(facet, context)))));
}
