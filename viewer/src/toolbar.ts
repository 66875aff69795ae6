/** The search box, the buttons and their keys. */
import { byId, isPressed, makeToggle, part } from "./dom";
import type { FlameGraph } from "./flame-graph";
import { formatShare, formatWeight } from "./format";
import type { Payload } from "./payload";
import { matchedWeight, matchNames, type Matches } from "./search";
import { ROOT, type Tree } from "./tree";

export class Toolbar {
  private readonly query = byId("search", HTMLInputElement);
  private readonly reset = byId("reset", HTMLButtonElement);
  private matches: Matches | undefined;

  constructor(
    private readonly graph: FlameGraph,
    private readonly tree: Tree,
    private readonly payload: Payload,
  ) {
    this.query.addEventListener("input", () => this.search());
    makeToggle(part("regex"), false, () => this.search());
    makeToggle(part("icicle"), payload.icicle, (icicle) => graph.setIcicle(icicle));
    this.reset.addEventListener("click", () => graph.zoom(ROOT));
    addEventListener("keydown", (event) => this.press(event));
    graph.onZoom = (): void => this.describe();
    this.describe();
  }

  private press(event: KeyboardEvent): void {
    const typing = event.target === this.query;
    if ((event.key === "f" && (event.ctrlKey || event.metaKey)) || (event.key === "/" && !typing)) {
      event.preventDefault();
      this.query.select();
    } else if (event.key === "Escape" && this.query.value) {
      this.query.value = "";
      this.search();
    } else if (event.key === "Escape") {
      this.graph.zoom(ROOT);
    }
  }

  private search(): void {
    const { value } = this.query;
    try {
      this.matches = value ? matchNames(this.tree, value, isPressed(part("regex"))) : undefined;
    } catch {
      this.matches = undefined;
    }
    this.graph.highlight(this.matches);
    this.describe();
  }

  private describe(): void {
    const { tree, graph } = this;
    const zoomed = graph.focus !== ROOT;
    this.reset.disabled = !zoomed;
    part("matched").textContent = this.describeMatches();
    part("focus").textContent = zoomed
      ? `${formatShare(tree.total[graph.focus], tree.total[ROOT])} of all: ${tree.nameOf(graph.focus)}`
      : "Click a frame to zoom · / to search · Esc to go back";
  }

  private describeMatches(): string {
    const { tree, matches, graph } = this;
    if (!matches) return this.query.value ? "Not a valid regular expression" : "";
    const weight = matchedWeight(tree, matches, ROOT);
    if (weight === 0) return "No frame matches";
    const overall = `${formatShare(weight, tree.total[ROOT])} matched (${formatWeight(weight, this.payload)})`;
    if (graph.focus === ROOT) return overall;
    return `${overall}, ${formatShare(matchedWeight(tree, matches, graph.focus), tree.total[graph.focus])} of this zoom`;
  }
}
