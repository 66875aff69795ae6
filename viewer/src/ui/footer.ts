/** The legend, and how much the view holds. */
import { element, part, swatch } from "../dom";
import { legendOf } from "../flame/paint";
import { formatChange, formatSamples, formatShare, formatWeight } from "../format";
import type { Forest } from "../model/forest";
import type { Scene } from "../model/scene";
import type { Store } from "../store";

function describeView({ root, focus, unit, forest }: Scene, isGraph: boolean): string {
  if (isGraph && focus !== root) return `${formatShare(focus.total, root.total)} of all: ${focus.text}`;
  const amount = formatWeight(root.total, unit) + (unit === "samples" ? "" : ` in ${formatSamples(root.count)}`);
  return forest.compares ? `${amount}, ${formatChange(root.base, root.total)} against the baseline` : amount;
}

export function startFooter(store: Store): void {
  let explained: Forest | undefined;
  part("reset").addEventListener("click", () => store.change({ zoom: [] }));
  store.listen((scene) => {
    const isGraph = !part("graph").hidden;
    part("focus").textContent = describeView(scene, isGraph);
    part("reset").hidden = !isGraph || scene.focus === scene.root;
    part("hint").hidden = !isGraph || scene.focus !== scene.root;
    if (explained === scene.forest) return;
    explained = scene.forest;
    part("legend").replaceChildren(...legendOf(scene).map(({ key, label }) => element("li", swatch(key), label)));
  });
}
