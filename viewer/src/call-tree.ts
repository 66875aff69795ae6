/** The call tree as an outline, heaviest first. Only the rows on screen are in the document. */
import { element, part, swatch } from "./dom";
import { formatChange, formatShare, formatWeight } from "./format";
import { paintOf } from "./paint";
import type { Payload } from "./payload";
import type { Matches } from "./search";
import { ROOT, type Tree } from "./tree";

const ROW_HEIGHT = 22;
const INDENT = 12;
/** Frames with this share of all are open at first, down to that depth. */
const HOT_SHARE = 0.25;
const HOT_DEPTH = 40;

function cell(role: string, text: string): HTMLElement {
  const made = element("span", text);
  made.setAttribute("role", role);
  return made;
}

export class CallTree {
  private readonly scroller = part("outline");
  private readonly body = part("rows");
  private readonly open: Uint8Array;
  private rows: number[] = [];
  private current = ROOT;
  private matches: Matches | undefined;

  constructor(
    private readonly tree: Tree,
    private readonly payload: Payload,
  ) {
    const hot = HOT_SHARE * tree.span[ROOT];
    this.open = Uint8Array.from(tree.span, (span, node) => Number(span >= hot && tree.depth[node] < HOT_DEPTH));
    const columns = ["Total", "%", ...(payload.reversed ? [] : ["Self", "%"]), ...(tree.base ? ["Change"] : [])];
    part("columns").append(...[...columns, "Frame"].map((text) => cell("columnheader", text)));
    this.body.addEventListener("click", (event) => {
      const node = this.rows[Math.floor((event.clientY - this.body.getBoundingClientRect().top) / ROW_HEIGHT)];
      const selecting = !event.shiftKey && getSelection()?.isCollapsed === false;
      if (node !== undefined && !selecting) this.setOpen(node, !this.open[node], event.shiftKey);
    });
    this.scroller.addEventListener("keydown", (event) => this.press(event));
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.list()).observe(this.scroller);
  }

  /** Opens the way to the outermost matches. */
  highlight(matches: Matches | undefined): void {
    const { tree } = this;
    this.matches = matches;
    const opened = new Set<number>();
    for (let node = ROOT; matches && node < tree.size; node++) {
      if (!matches[tree.name[node]]) continue;
      for (let up = tree.parent[node]; !opened.has(up); up = tree.parent[up]) opened.add(up);
      node = tree.end[node] - 1;
    }
    if (opened.size > 0) this.open.fill(0);
    for (const node of opened) this.open[node] = 1;
    this.list();
    if (opened.size > 0) this.moveTo(this.rows.find((node) => matches?.[tree.name[node]]));
  }

  setOpen(node: number, open: boolean, whole: boolean): void {
    const { end } = this.tree;
    this.current = node;
    this.open.fill(Number(open), node, whole ? end[node] : node + 1);
    // A frame with one callee leaves nothing to choose.
    for (let only = node + 1; open && only < end[node] && end[only] === end[node]; only++) this.open[only] = 1;
    this.list();
  }

  private list(): void {
    const { tree } = this;
    if (this.scroller.hidden) return;
    this.rows = [];
    const waiting = [ROOT];
    for (let node = waiting.pop(); node !== undefined; node = waiting.pop()) {
      this.rows.push(node);
      if (!this.open[node]) continue;
      const callees = [];
      for (let callee = node + 1; callee < tree.end[node]; callee = tree.end[callee]) callees.push(callee);
      for (const callee of callees.sort((a, b) => tree.total[a] - tree.total[b] || b - a)) waiting.push(callee);
    }
    this.body.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  private draw(): void {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    const shown = this.rows.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 1);
    this.body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.body.replaceChildren(...shown.map((node) => this.row(node)));
  }

  private row(node: number): HTMLElement {
    const { tree, payload } = this;
    const amounts = (weight: number): string[] =>
      weight ? [formatWeight(weight, payload), formatShare(weight, tree.total[ROOT])] : ["", ""];
    const texts = [...amounts(tree.total[node]), ...(payload.reversed ? [] : amounts(tree.self[node]))];
    if (tree.base) texts.push(formatChange(tree.base[node], tree.total[node]));
    const frame = cell("gridcell", "");
    frame.append(swatch(paintOf(tree, node)), element(this.matches?.[tree.name[node]] ? "mark" : "span", tree.nameOf(node)));
    frame.style.marginLeft = `${tree.depth[node] * INDENT}px`;
    const row = element("div", ...texts.map((text) => cell("gridcell", text)), frame);
    row.id = `node${node}`;
    row.setAttribute("role", "row");
    row.setAttribute("aria-level", String(tree.depth[node] + 1));
    row.setAttribute("aria-selected", String(node === this.current));
    if (node === this.current) this.scroller.setAttribute("aria-activedescendant", row.id);
    if (tree.end[node] > node + 1) row.setAttribute("aria-expanded", String(this.open[node] === 1));
    row.style.setProperty("--share", `${(100 * tree.total[node]) / (tree.total[ROOT] || 1)}%`);
    return row;
  }

  private moveTo(node: number | undefined): void {
    if (node === undefined) return;
    const { scroller } = this;
    const top = this.rows.indexOf(node) * ROW_HEIGHT;
    this.current = node;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + 2 * ROW_HEIGHT - scroller.clientHeight));
    this.draw();
  }

  private press(event: KeyboardEvent): void {
    const node = this.current;
    const at = this.rows.indexOf(node);
    const isOpen = this.open[node] === 1 && this.tree.end[node] > node + 1;
    if (event.key === "ArrowDown" || (event.key === "ArrowRight" && isOpen)) this.moveTo(this.rows[at + 1]);
    else if (event.key === "ArrowUp") this.moveTo(this.rows[at - 1]);
    else if (event.key === "ArrowLeft" && !isOpen) this.moveTo(this.tree.parent[node]);
    else if (["ArrowLeft", "ArrowRight", "Enter"].includes(event.key)) this.setOpen(node, !isOpen, event.shiftKey);
    else return;
    event.preventDefault();
  }
}
