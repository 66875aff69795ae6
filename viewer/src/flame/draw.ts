/** Paints the rows that are on screen, so the canvas stays the size of the window however deep the stacks are. */
import { prepare, readColours, screenPixel, snap, type Colours } from "../canvas";
import type { Branch } from "../model/branch";
import type { Scene } from "../model/scene";
import { Labels, LEAST_LABELLED_WIDTH, PADDING } from "./labels";
import { ROW_HEIGHT, rowTop, type Box, type Layout, type Viewport } from "./layout";
import { paintOf } from "./paint";

const FONT_SIZE = 12;
const FADED = 0.42;
const SHADE_RANGE = 0.18;

export interface Picture {
  scene: Scene;
  layout: Layout;
  viewport: Viewport;
  outlined: (Branch | undefined)[];
}

/** A little variety by name, so that frames of one type do not run together. */
function shade(name: number): number {
  return 1 - SHADE_RANGE * (((name + 1) * 0.618034) % 1);
}

export class Painter {
  private labels: Labels | undefined;

  constructor(private readonly canvas: HTMLCanvasElement) {}

  paint(picture: Picture): CanvasRenderingContext2D {
    const { layout, viewport } = picture;
    const context = prepare(this.canvas, viewport.width, viewport.height, FONT_SIZE);
    const colours = readColours();
    const labels = (this.labels ??= new Labels((text) => context.measureText(text).width));
    const end = Math.ceil((viewport.offset + viewport.height) / ROW_HEIGHT);
    for (let depth = Math.max(0, Math.floor(viewport.offset / ROW_HEIGHT)); depth < end; depth++) {
      for (const box of layout.row(depth)) paintBox(context, box, picture, colours, labels);
    }
    context.globalAlpha = 1;
    return context;
  }
}

function paintBox(context: CanvasRenderingContext2D, box: Box, picture: Picture, colours: Colours, labels: Labels): void {
  const { scene, viewport, outlined } = picture;
  const { branch } = box;
  const pixel = screenPixel();
  const top = rowTop(viewport, branch.depth);
  const [x, y] = [snap(box.x), snap(top)];
  const span = snap(box.x + box.width) - x;
  const matched = branch.depth > 0 && scene.search?.matches[branch.name] === 1;
  if (span <= 0 && !matched) return;
  const width = Math.max(span > 3 ? span - pixel : span, pixel);
  const height = snap(top + ROW_HEIGHT - 1) - y;
  const faded = !matched && (branch.depth < scene.focus.depth || scene.search !== undefined);
  const paint = paintOf(scene, branch);

  context.globalAlpha = matched ? 1 : (faded ? FADED : 1) * (scene.forest.compares ? 1 : shade(branch.name));
  context.fillStyle = colours(matched ? "match" : paint.key);
  context.fillRect(x, y, width, height);
  if (width >= LEAST_LABELLED_WIDTH) {
    context.globalAlpha = faded ? 0.7 : 1;
    context.fillStyle = colours("label");
    const room = width - 2 * PADDING;
    context.fillText(labels.fit(branch.text, room, paint.mark), x + PADDING, snap(y + FONT_SIZE + 0.6), room);
  }
  if (outlined.includes(branch)) {
    context.globalAlpha = 1;
    context.strokeStyle = colours("text");
    context.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
  }
}
