/** What surrounds the graph: the facts of the recording, its caveats and the legend. */
import { element, part, typeItem } from "./dom";
import { formatCount, formatInstant, formatWeight } from "./format";
import { FRAME_TYPES } from "./frame-types";
import type { Payload } from "./payload";
import { ROOT, type Tree } from "./tree";

export function showHeader(payload: Payload, tree: Tree): void {
  const title = payload.title || `${payload.measure} flame graph`;
  document.title = part("title").textContent = part("title").title = title;
  part("subject").textContent = part("subject").title = payload.subject;
  const facts = [
    [payload.measure, formatWeight(tree.total[ROOT], payload)],
    ["Samples", formatCount(tree.samples[ROOT])],
    ...payload.facts,
    ...(payload.start ? [["Started", formatInstant(payload.start)]] : []),
  ];
  part("facts").append(...facts.map(([label, value]) => element("div", element("dt", label), element("dd", value))));
  part("caveats").append(...payload.caveats.map((caveat) => element("li", caveat)));
  part("caveats").hidden = payload.caveats.length === 0;
}

/** Lists only the types that the graph has. */
export function showLegend(tree: Tree): void {
  const types = [...new Set(tree.type.subarray(ROOT + 1))].sort((a, b) => FRAME_TYPES[a].rank - FRAME_TYPES[b].rank);
  part("legend").append(...types.map((type) => typeItem(type, FRAME_TYPES[type].label)));
}

export function showInsteadOfGraph(heading: string, explanation: string): void {
  for (const id of ["tools", "graph", "footer"]) part(id).hidden = true;
  part("empty").replaceChildren(element("h2", heading), element("p", explanation));
  part("empty").hidden = false;
}
