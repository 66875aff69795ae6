/** Paints the rows that are on screen, so the canvas stays the size of the window however deep the stacks are. */
import { Labels } from "./labels";
import { ROW_HEIGHT, rowTop, type Box, type Layout, type Viewport } from "./layout";
import { paintOf } from "./paint";
import type { Matches } from "./search";
import type { Tree } from "./tree";

const FONT_SIZE = 12;
const PADDING = 4;
const LEAST_LABELLED_WIDTH = 28;
const FADED = 0.45;
const SHADE_RANGE = 0.18;

export interface Scene {
  layout: Layout;
  viewport: Viewport;
  matches: Matches | undefined;
  hovered: Box | undefined;
}

interface Theme {
  colour: (key: string) => string;
  match: string;
  label: string;
  outline: string;
}

function readTheme(): Theme {
  const style = getComputedStyle(document.documentElement);
  const known: Record<string, string | undefined> = {};
  const colour = (key: string): string => (known[key] ??= style.getPropertyValue(`--${key}`).trim());
  return { colour, match: colour("match"), label: colour("label"), outline: colour("text") };
}

/** A little variety by name, so that frames of one type do not run together. */
function shade(name: number): number {
  return 1 - SHADE_RANGE * (((name + 1) * 0.618034) % 1);
}

export class Painter {
  private readonly context: CanvasRenderingContext2D;
  private readonly labels: Labels;

  constructor(
    private readonly canvas: HTMLCanvasElement,
    private readonly tree: Tree,
  ) {
    const context = canvas.getContext("2d");
    if (!context) throw new Error("This browser cannot draw on a canvas.");
    this.context = context;
    this.labels = new Labels((text) => context.measureText(text).width);
  }

  paint(scene: Scene): void {
    const { layout, viewport } = scene;
    const theme = readTheme();
    this.clear(viewport);
    const first = Math.max(0, Math.floor(viewport.offset / ROW_HEIGHT));
    const end = Math.min(layout.rows.length, Math.ceil((viewport.offset + viewport.height) / ROW_HEIGHT));
    for (let depth = first; depth < end; depth++) {
      for (const box of layout.rows[depth]) this.paintBox(box, rowTop(viewport, depth), scene, theme);
    }
  }

  private clear({ width, height }: Viewport): void {
    const { canvas, context } = this;
    canvas.width = Math.floor(width * devicePixelRatio);
    canvas.height = Math.floor(height * devicePixelRatio);
    canvas.style.width = `${canvas.width / devicePixelRatio}px`;
    canvas.style.height = `${canvas.height / devicePixelRatio}px`;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `${FONT_SIZE}px ${getComputedStyle(canvas).fontFamily}`;
  }

  private paintBox(box: Box, top: number, scene: Scene, theme: Theme): void {
    const { context, tree } = this;
    const pixel = 1 / devicePixelRatio;
    const snap = (length: number): number => Math.round(length / pixel) * pixel;
    const x = snap(box.x);
    const y = snap(top);
    const span = snap(box.x + box.width) - x;
    const width = span > 3 ? span - pixel : span;
    const height = snap(top + ROW_HEIGHT - 1) - y;
    const matched = scene.matches?.[tree.name[box.node]] === 1;
    const isCaller = box.node < scene.layout.focus;
    const faded = !matched && (isCaller || scene.matches !== undefined);
    const paint = paintOf(tree, box.node);

    context.globalAlpha = matched ? 1 : (faded ? FADED : 1) * (tree.base ? 1 : shade(tree.name[box.node]));
    context.fillStyle = matched ? theme.match : theme.colour(paint.key);
    context.fillRect(x, y, matched ? Math.max(width, pixel) : width, height);
    if (width >= LEAST_LABELLED_WIDTH) {
      context.globalAlpha = faded ? 0.7 : 1;
      context.fillStyle = theme.label;
      const room = width - 2 * PADDING;
      const label = this.labels.fit(tree.nameOf(box.node), room, paint.mark);
      context.fillText(label, x + PADDING, snap(y + FONT_SIZE + 0.6), room);
    }
    if (box === scene.hovered) {
      context.globalAlpha = 1;
      context.strokeStyle = theme.outline;
      context.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
    }
  }
}
