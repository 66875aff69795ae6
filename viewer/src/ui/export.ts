/** The view as a file: what the flame graph shows, with its filters, edits and zoom. */
import { readColours } from "../canvas";
import { having, part } from "../dom";
import { Painter } from "../flame/draw";
import { Layout, ROW_HEIGHT, rowTop, type Viewport } from "../flame/layout";
import { frameShape, labelsIn, shape } from "../flame/shapes";
import type { Scene } from "../model/scene";
import type { Store } from "../store";
import { copyText } from "./frame-menu";
import { titleOf } from "./header";
import type { Line } from "./menu";
import { toast } from "./tooltip";

const TITLE_HEIGHT = 28;
/** In the screen's pixels: more fails in some browsers. */
const TALLEST_CANVAS = 16000;

function save({ event }: Scene, extension: string, content: BlobPart[]): void {
  const href = URL.createObjectURL(new Blob(content, { type: "application/octet-stream" }));
  having(document.createElement("a"), { href, download: `${event.name || "profile"}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** With a line for the title above the rows. */
function frame(scene: Scene, mostRows = Infinity): { layout: Layout; viewport: Viewport; rows: number } {
  const layout = new Layout(scene, part("graph").clientWidth || 1200);
  layout.row(mostRows);
  const rows = Math.min(layout.rowCount, mostRows);
  const { icicle } = scene.state;
  return { layout, rows, viewport: { width: layout.width, height: rows * ROW_HEIGHT + TITLE_HEIGHT, offset: icicle ? -TITLE_HEIGHT : 0, icicle } };
}

function savePng(scene: Scene): void {
  const { layout, viewport, rows } = frame(scene, Math.floor(TALLEST_CANVAS / devicePixelRatio / ROW_HEIGHT));
  const canvas = document.createElement("canvas");
  const colours = readColours();
  const context = new Painter(canvas).paint({ scene, layout, viewport, outlined: [] });
  context.clearRect(0, 0, viewport.width, TITLE_HEIGHT);
  context.fillStyle = colours("text");
  context.fillText(titleOf(scene), 4, 18);
  context.globalCompositeOperation = "destination-over";
  context.fillStyle = colours("page");
  context.fillRect(0, 0, viewport.width, viewport.height);
  canvas.toBlob((blob) => (blob ? save(scene, "png", [blob]) : toast("The browser could not make the picture")));
  if (rows < layout.rowCount) toast(`The picture has the first ${rows} rows; SVG has all`);
}

function saveSvg(scene: Scene): void {
  const { layout, viewport, rows } = frame(scene);
  const { fontFamily } = getComputedStyle(document.body);
  const [colours, labels] = [readColours(), labelsIn(fontFamily)];
  const picture = shape(
    "svg",
    { width: viewport.width, height: viewport.height, "font-family": fontFamily, "font-size": 12, fill: colours("label") },
    shape("rect", { width: "100%", height: "100%", class: "page" }),
    shape("text", { x: 4, y: 18 }, titleOf(scene)),
  );
  for (let depth = 0; depth < rows; depth++) {
    for (const box of layout.row(depth)) picture.append(frameShape(scene, box, rowTop(viewport, depth), labels));
  }
  for (const rect of picture.querySelectorAll("rect")) rect.setAttribute("fill", colours(rect.classList[0]));
  // XML has no way to write these characters.
  save(scene, "svg", [new XMLSerializer().serializeToString(picture).replace(/[^\n -\ufffd]/g, " ")]);
}

function saveCollapsed(scene: Scene): void {
  const spelled = (text: string): string => text.replace(/;/g, "|");
  const lines: string[] = [];
  const waiting = [{ branch: scene.focus, stack: scene.focus.path().map(({ text }) => spelled(text)).join(";") }];
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const { branch, stack } = next;
    let { total, base } = branch;
    for (const child of [...branch.children()].reverse()) {
      total -= child.total;
      base -= child.base;
      waiting.push({ branch: child, stack: `${stack}${stack && ";"}${spelled(child.text)}` });
    }
    const weights = (scene.forest.compares ? [base, total] : [total]).map((weight) => Math.max(0, Math.round(weight)));
    if (weights.some(Boolean)) lines.push(`${stack || "[no stack]"} ${weights.join(" ")}\n`);
  }
  save(scene, "collapsed", lines);
}

export function exportLines({ scene }: Store): Line[] {
  return [
    ["PNG", (): void => savePng(scene)],
    ["SVG", (): void => saveSvg(scene)],
    [`Collapsed stacks, in ${scene.unit}`, (): void => saveCollapsed(scene)],
    ["Copy a link to this view", (): void => copyText(location.href, "the link")],
  ];
}
