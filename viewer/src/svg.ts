/** The SVG's script: it redraws what src/formats/svg.c drew, from the same data as the page has. */
import { asksForSearch, byId, isPressed, makeToggle } from "./dom";
import { formatChange, formatSamples, formatShare, formatWeight } from "./format";
import { Labels } from "./labels";
import { layOut, ROW_HEIGHT, type Box } from "./layout";
import { paintOf } from "./paint";
import { parsePayload } from "./payload";
import { describeMatches, findMatches, type Matches } from "./search";
import { decodeTree, ROOT } from "./tree";

const MARGIN = 16;
const PADDING = 4;
const LEAST_LABELLED_WIDTH = 28;

function shape(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]): Element {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

class Picture {
  private readonly payload = parsePayload(byId("profile", Element).textContent ?? "");
  private readonly tree = decodeTree(this.payload);
  private readonly frames = byId("frames", SVGGElement);
  private readonly query = byId("search", HTMLInputElement);
  private readonly regex = byId("regex", HTMLButtonElement);
  private readonly reset = byId("reset", HTMLButtonElement);
  private readonly labels: Labels;
  private focus = ROOT;
  private matches: Matches | undefined;
  /** Never falls, so that the root stays where it is. */
  private rowCount = 0;

  constructor() {
    const canvas = document.createElementNS("http://www.w3.org/1999/xhtml", "canvas") as HTMLCanvasElement;
    const ruler = canvas.getContext("2d");
    if (!ruler) throw new Error("This browser cannot measure text.");
    ruler.font = `12px ${getComputedStyle(this.frames).fontFamily}`;
    this.labels = new Labels((text) => ruler.measureText(text).width);
    if (this.payload.empty) return;
    const root = document.documentElement;
    root.setAttribute("width", "100%");
    root.removeAttribute("viewBox");
    const tools = byId("tools", SVGForeignObjectElement);
    const top = tools.y.baseVal.value;
    tools.removeAttribute("display");
    this.frames.after(tools);
    addEventListener("scroll", () => tools.setAttribute("y", String(Math.max(top, scrollY))));
    this.query.addEventListener("input", () => this.search());
    makeToggle(this.regex, false, () => this.search());
    this.reset.addEventListener("click", () => this.zoom(ROOT));
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("resize", () => this.draw());
    this.search();
    // The root of a tall flame graph is far down.
    if (!this.payload.icicle) scrollTo(0, root.scrollHeight);
  }

  private press(event: KeyboardEvent): void {
    if (asksForSearch(event, this.query)) {
      event.preventDefault();
      this.query.select();
    } else if (event.key === "Escape" && this.query.value) {
      this.query.value = "";
      this.search();
    } else if (event.key === "Escape") {
      this.zoom(ROOT);
    }
  }

  private search(): void {
    this.matches = findMatches(this.tree, this.query.value, isPressed(this.regex));
    this.draw();
  }

  private zoom(node: number): void {
    this.focus = node;
    this.draw();
  }

  private draw(): void {
    const { tree, payload, frames, focus } = this;
    const root = document.documentElement;
    const { rows } = layOut(tree, focus, root.clientWidth - 2 * MARGIN);
    this.rowCount = Math.max(this.rowCount, rows.length);
    root.setAttribute("height", String(Number(frames.dataset.top) + this.rowCount * ROW_HEIGHT + MARGIN));
    frames.replaceChildren();
    rows.forEach((row, depth) => {
      const y = (payload.icicle ? depth : this.rowCount - 1 - depth) * ROW_HEIGHT;
      for (const box of row) frames.append(this.frame(box, y));
    });
    this.reset.disabled = focus === ROOT;
    byId("matched", Element).textContent = describeMatches(tree, payload, this.matches, this.query.value, focus);
  }

  private frame({ node, x, width }: Box, y: number): Element {
    const { tree, payload } = this;
    const total = tree.total[node];
    const paint = paintOf(tree, node);
    const matched = this.matches?.[tree.name[node]] === 1;
    const facts = [formatWeight(total, payload), formatSamples(tree.samples[node]), formatShare(total, tree.total[ROOT])];
    if (tree.base) facts.push(formatChange(tree.base[node], total));
    const place = { x, y, width: width > 3 ? width - 1 : width, height: ROW_HEIGHT - 1 };
    const frame = shape(
      "g",
      node < this.focus ? { opacity: 0.5 } : {},
      shape("title", {}, `${tree.nameOf(node)} (${facts.join(", ")})`),
      shape("rect", { ...place, class: matched ? "match" : paint.key }),
    );
    if (width >= LEAST_LABELLED_WIDTH) {
      const label = this.labels.fit(tree.nameOf(node), width - 2 * PADDING, paint.mark);
      frame.append(shape("text", { x: x + PADDING, y: y + 13 }, label));
    }
    frame.addEventListener("click", () => this.zoom(node));
    return frame;
  }
}

new Picture();
