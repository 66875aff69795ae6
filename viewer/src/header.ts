/** What surrounds the graph: the facts of the recording, its caveats and the legend. */
import { element, part, swatch } from "./dom";
import { formatCount, formatInstant, formatWeight } from "./format";
import { legendOf } from "./paint";
import type { Payload } from "./payload";
import { ROOT, type Tree } from "./tree";

export function showHeader(payload: Payload, tree: Tree): void {
  const title = payload.title || `${payload.measure} ${payload.opens === "tree" ? "call tree" : "flame graph"}`;
  document.title = part("title").textContent = part("title").title = title;
  part("subject").textContent = part("subject").title = payload.subject;
  const facts = [
    ...(payload.measure === "samples" ? [] : [[payload.measure, formatWeight(tree.total[ROOT], payload)]]),
    ["Samples", formatCount(tree.samples[ROOT])],
    ...payload.facts,
    ...(payload.start ? [["Started", formatInstant(payload.start)]] : []),
  ];
  part("facts").append(...facts.map(([label, value]) => element("div", element("dt", label), element("dd", value))));
  part("caveats").append(...payload.caveats.map((caveat) => element("li", caveat)));
  part("caveats").hidden = payload.caveats.length === 0;
}

export function showLegend(tree: Tree): void {
  part("legend").append(...legendOf(tree).map((paint) => element("li", swatch(paint), (paint.mark ?? "") + paint.label)));
}

export function showInsteadOfGraph(heading: string, explanation: string): void {
  for (const id of ["tools", "graph", "outline", "footer"]) part(id).hidden = true;
  part("empty").replaceChildren(element("h2", heading), element("p", explanation));
  part("empty").hidden = false;
}
