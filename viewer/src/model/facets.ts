/** What samples can be filtered and grouped by: their thread, its pool, its state, and each key of their labels. */
import type { Context } from "../data/recording";

const LABEL = "label:";

export function labelFacet(key: string): string {
  return LABEL + key;
}

/** Those with the fewest values first. */
export function labelFacets(contexts: Context[]): string[] {
  const values = new Map<string, Set<string>>();
  for (const { labels } of contexts) for (const [key, value] of labels) values.set(key, (values.get(key) ?? new Set<string>()).add(value));
  return [...values].sort(([a, ofA], [b, ofB]) => ofA.size - ofB.size || a.localeCompare(b)).map(([key]) => labelFacet(key));
}

/** The facets of a state's `group`. */
export function groupFacets(group: string): string[] {
  return group ? group.split("\t") : [];
}

export function groupTitle(group: string): string {
  return groupFacets(group).map(facetTitle).join(", then ");
}

export function facetTitle(facet: string): string {
  return facet.startsWith(LABEL) ? facet.slice(LABEL.length) : facet;
}

/** Empty where the sample lacks the label. */
export function facetValue(facet: string, { threadName, tid, state, labels }: Context): string {
  if (facet === "thread") return `${threadName} ${tid ? `tid=${tid}` : ""}`.trim() || "unknown thread";
  if (facet === "pool") return threadName.replace(/\d+(?=\W*$)/, "*") || "unnamed threads";
  if (facet === "state") return state;
  return labels.get(facetTitle(facet)) ?? "";
}

export function valueTitle(value: string): string {
  return value || "(none)";
}

/** The root frame that grouping adds. */
export function groupName(facet: string, context: Context): string {
  const value = facetValue(facet, context);
  if (!facet.startsWith(LABEL)) return `[${value}]`;
  return value ? `[${facetTitle(facet)}=${value}]` : `[no ${facetTitle(facet)}]`;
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
