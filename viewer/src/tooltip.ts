import { element, part, swatch } from "./dom";
import { formatChange, formatSamples, formatShare, formatWeight } from "./format";
import { FRAME_TYPES, MARKER } from "./frame-types";
import { splitPackage } from "./labels";
import type { Payload } from "./payload";
import { ROOT, type Tree } from "./tree";

const POINTER_GAP = 14;
const EDGE_GAP = 8;

export class Tooltip {
  private readonly box = part("tooltip");

  constructor(
    private readonly tree: Tree,
    private readonly payload: Payload,
  ) {}

  show(node: number, x: number, y: number): void {
    this.box.replaceChildren(this.name(node), this.amounts(node), this.types(node));
    this.box.hidden = false;
    this.box.style.left = "0";
    const { offsetWidth: width, offsetHeight: height } = this.box;
    const below = y + POINTER_GAP + height + EDGE_GAP <= innerHeight;
    this.box.style.left = `${Math.max(0, Math.min(x + POINTER_GAP, innerWidth - width - EDGE_GAP))}px`;
    this.box.style.top = `${Math.max(0, below ? y + POINTER_GAP : y - POINTER_GAP - height)}px`;
  }

  hide(): void {
    this.box.hidden = true;
  }

  private name(node: number): HTMLElement {
    const [prefix, member] = splitPackage(this.tree.nameOf(node));
    const name = element("div", prefix, element("b", member));
    name.className = "name";
    return name;
  }

  private amounts(node: number): HTMLElement {
    const { tree, payload } = this;
    const row = (label: string, weight: number, samples: number): HTMLElement => {
      const cells = [formatShare(weight, tree.total[ROOT]), formatWeight(weight, payload), formatSamples(samples)];
      return element("tr", element("th", label), ...cells.map((cell) => element("td", cell)));
    };
    const table = element("table", row("Total", tree.total[node], tree.samples[node]));
    // A reversed stack ends in its outermost caller, where the time was not spent.
    if (!payload.reversed) table.append(row("Self", tree.self[node], tree.selfSamples[node]));
    if (tree.base) {
      const before = tree.base[node];
      const cells = [formatShare(before, tree.base[ROOT]), formatWeight(before, payload)];
      table.append(
        element("tr", element("th", "Baseline"), ...cells.map((cell) => element("td", cell))),
        element("tr", element("th", "Change"), element("td", formatChange(before, tree.total[node]))),
      );
    }
    return table;
  }

  private types(node: number): HTMLElement {
    const shares = [...this.tree.typeWeights(node).entries()]
      .filter(([type, weight]) => weight > 0 && type !== MARKER)
      .sort((a, b) => b[1] - a[1]);
    const items = shares.map(([type, weight]) => {
      const share = shares.length > 1 ? ` ${formatShare(weight, this.tree.total[node])}` : "";
      return element("li", ...(this.tree.base ? [] : [swatch(FRAME_TYPES[type])]), FRAME_TYPES[type].label + share);
    });
    return element("ul", ...items);
  }
}
