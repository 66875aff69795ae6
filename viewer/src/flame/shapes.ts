/** A frame as SVG elements, for the standalone SVG and for the page's export. */
import { having, type Content } from "../dom";
import { formatChange, formatSamples, formatShare, formatWeight } from "../format";
import type { Scene } from "../model/scene";
import { Labels, LEAST_LABELLED_WIDTH, PADDING } from "./labels";
import { ROW_HEIGHT, type Box } from "./layout";
import { paintOf } from "./paint";

export function shape(tag: string, attributes: Record<string, string | number>, ...children: Content[]): Element {
  const made = having(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  made.append(...children);
  return made;
}

export function labelsIn(fontFamily: string): Labels {
  const canvas = document.createElementNS("http://www.w3.org/1999/xhtml", "canvas") as HTMLCanvasElement;
  const ruler = canvas.getContext("2d");
  if (!ruler) throw new Error("This browser cannot measure text.");
  ruler.font = `12px ${fontFamily}`;
  return new Labels((text) => ruler.measureText(text).width);
}

/** The rectangle's class is the key of its colour. */
export function frameShape(scene: Scene, { branch, x, width }: Box, y: number, labels: Labels): Element {
  const paint = paintOf(scene, branch);
  const matched = branch.depth > 0 && scene.search?.matches[branch.name] === 1;
  const facts = [formatWeight(branch.total, scene.unit), formatSamples(branch.count), formatShare(branch.total, scene.root.total)];
  if (scene.forest.compares) facts.push(formatChange(branch.base, branch.total));
  const place = { x, y, width: width > 3 ? width - 1 : width, height: ROW_HEIGHT - 1 };
  const frame = shape(
    "g",
    branch.depth < scene.focus.depth ? { opacity: 0.5 } : {},
    shape("title", {}, `${branch.text} (${[...new Set(facts)].join(", ")})`),
    shape("rect", { ...place, class: matched ? "match" : paint.key }),
  );
  if (width >= LEAST_LABELLED_WIDTH) {
    frame.append(shape("text", { x: x + PADDING, y: y + 13 }, labels.fit(branch.text, width - 2 * PADDING, paint.mark)));
  }
  return frame;
}
