/** The search box, the buttons and their keys. */
import type { CallTree } from "./call-tree";
import { asksForSearch, byId, isPressed, makeToggle, part } from "./dom";
import type { FlameGraph } from "./flame-graph";
import { formatShare } from "./format";
import type { Payload } from "./payload";
import { describeMatches, findMatches, type Matches } from "./search";
import { ROOT, type Tree } from "./tree";

export class Toolbar {
  private readonly query = byId("search", HTMLInputElement);
  private readonly reset = byId("reset", HTMLButtonElement);
  private matches: Matches | undefined;

  constructor(
    private readonly graph: FlameGraph,
    private readonly outline: CallTree,
    private readonly tree: Tree,
    private readonly payload: Payload,
  ) {
    this.query.addEventListener("input", () => this.search());
    makeToggle(part("regex"), false, () => this.search());
    makeToggle(part("icicle"), payload.icicle, (icicle) => graph.setIcicle(icicle));
    this.reset.addEventListener("click", () => graph.zoom(ROOT));
    addEventListener("keydown", (event) => this.press(event));
    graph.onZoom = (): void => this.describe();
    part("expand").addEventListener("click", () => outline.setOpen(ROOT, true, true));
    part("collapse").addEventListener("click", () => outline.setOpen(ROOT, false, true));
    part("show-tree").addEventListener("click", () => this.showTree(true));
    part("show-graph").addEventListener("click", () => this.showTree(false));
    this.showTree(payload.opens === "tree");
    this.search();
  }

  private press(event: KeyboardEvent): void {
    if (asksForSearch(event, this.query)) {
      event.preventDefault();
      this.query.select();
    } else if (event.key === "Escape" && this.query.value) {
      this.query.value = "";
      this.search();
    } else if (event.key === "Escape") {
      this.graph.zoom(ROOT);
    }
  }

  private showTree(shown: boolean): void {
    for (const id of ["outline", "expand", "collapse"]) part(id).hidden = !shown;
    for (const id of ["graph", "reset", "icicle"]) part(id).hidden = shown;
    part("show-tree").setAttribute("aria-pressed", String(shown));
    part("show-graph").setAttribute("aria-pressed", String(!shown));
    this.describe();
  }

  private search(): void {
    this.matches = findMatches(this.tree, this.query.value, isPressed(part("regex")));
    this.graph.highlight(this.matches);
    this.outline.highlight(this.matches);
    this.describe();
  }

  private describe(): void {
    const { tree } = this;
    const outlined = isPressed(part("show-tree"));
    const focus = outlined ? ROOT : this.graph.focus;
    const hint = outlined
      ? "Click a frame to open it, with Shift all below it · / to search"
      : "Click a frame to zoom · / to search · Esc to go back";
    this.reset.disabled = focus === ROOT;
    part("matched").textContent = describeMatches(tree, this.payload, this.matches, this.query.value, focus);
    part("focus").textContent =
      focus === ROOT ? hint : `${formatShare(tree.total[focus], tree.total[ROOT])} of all: ${tree.nameOf(focus)}`;
  }
}
