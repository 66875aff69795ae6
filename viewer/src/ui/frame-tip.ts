/** What a frame's tooltip says. */
import { FRAME_TYPES } from "../data/frame-types";
import { element, frameName, swatch, type Content } from "../dom";
import { formatChange, formatDifference, formatSamples, formatShare, formatWeight } from "../format";
import type { Branch } from "../model/branch";
import type { Scene } from "../model/scene";

export function figures(title: string, ...cells: string[]): HTMLElement {
  return element("tr", element("th", title), ...cells.map((cell) => element("td", cell)));
}

function types(branch: Branch): HTMLElement[] {
  const used = branch.typeWeights().flatMap((weight, type) => (weight ? [{ weight, ...FRAME_TYPES[type] }] : []));
  const share = (weight: number): string => (used.length > 1 ? ` ${formatShare(weight, branch.total)}` : "");
  return used.sort((a, b) => b.weight - a.weight).map(({ key, label, weight }) => element("li", swatch(key), label + share(weight)));
}

export function describeFrame(scene: Scene, branch: Branch): Content[] {
  const { root, focus, unit } = scene;
  const weighed = (title: string, weight: number, count?: number): HTMLElement =>
    figures(title, formatShare(weight, root.total), formatWeight(weight, unit), count === undefined || unit === "samples" ? "" : formatSamples(count));
  const changed = (title: string, before: number, now: number): HTMLElement =>
    figures(title, formatChange(before, now), formatDifference(before, now, unit));
  const rows = [weighed("Total", branch.total, branch.count)];
  if (branch.course.down) rows.push(weighed("Self", branch.self("value"), branch.self("count")));
  if (focus !== root && branch.depth > focus.depth) rows.push(figures("Of this zoom", formatShare(branch.total, focus.total)));
  if (scene.forest.compares) {
    rows.push(figures("Baseline", formatShare(branch.base, root.base), formatWeight(branch.base, unit)));
    rows.push(changed("Total change", branch.base, branch.total));
    if (branch.course.down) rows.push(changed("Self change", branch.self("base"), branch.self("value")));
  }
  const notes = branch.parent ? types(branch) : [];
  if (scene.isNoise(branch.name)) notes.push(element("li", "The change of this method's share is within noise"));
  return [frameName(branch.text), element("table", ...rows), element("ul", ...notes)];
}
