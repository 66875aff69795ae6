/** Where frames go, apart from how they are drawn. Lengths are CSS pixels. */
import type { Branch } from "../model/branch";
import type { Scene } from "../model/scene";

export const ROW_HEIGHT = 18;
const LEAST_WIDTH = 0.25;
/** Rows that are out of sight are laid out up to so many boxes, which finds the height of most graphs. */
const BOXES_AHEAD = 8000;

export interface Box {
  branch: Branch;
  x: number;
  width: number;
}

/** The part of a layout that is on screen. */
export interface Viewport {
  width: number;
  height: number;
  /** How far the root's edge of the graph is scrolled out of sight. */
  offset: number;
  icicle: boolean;
}

export class Layout {
  readonly focus: Branch;
  /** By depth, each from left to right. */
  private readonly rows: Box[][];
  private complete = false;

  constructor(
    private readonly scene: Scene,
    readonly width: number,
  ) {
    this.focus = scene.focus;
    this.rows = [scene.root, ...this.focus.path()].map((branch) => [{ branch, x: 0, width }]);
    for (let boxes = 0; !this.complete && boxes < BOXES_AHEAD; ) boxes += this.row(this.rows.length).length;
  }

  /** Until the last row is known, as many as the deepest stack needs. */
  get rowCount(): number {
    return this.complete ? this.rows.length : Math.max(this.rows.length, this.scene.forest.depth + 1);
  }

  row(depth: number): Box[] {
    while (!this.complete && this.rows.length <= depth) {
      const next: Box[] = [];
      for (const box of this.rows[this.rows.length - 1]) this.placeChildren(box, next);
      this.complete = next.length === 0;
      if (next.length) this.rows.push(next);
    }
    return this.rows[depth] ?? [];
  }

  boxOf(branch: Branch): Box | undefined {
    return this.row(branch.depth).find((box) => box.branch === branch);
  }

  boxAt(viewport: Viewport, x: number, y: number): Box | undefined {
    const depth = Math.floor((viewport.offset + (viewport.icicle ? y : viewport.height - y)) / ROW_HEIGHT);
    return this.row(depth).find((box) => x >= box.x && x < box.x + box.width);
  }

  /** They stand side by side, after what is left of their caller's span. */
  private placeChildren({ branch, x, width }: Box, row: Box[]): void {
    const { scene } = this;
    const all = branch.children();
    const children = scene.recording.payload.minWidth ? all.filter((child) => scene.shows(child)) : all;
    const spans = children.reduce((sum, child) => sum + child.span, 0);
    const scale = width / Math.max(branch.span, spans);
    let left = x + width - spans * scale;
    for (const child of children) {
      if (child.span * scale >= LEAST_WIDTH) row.push({ branch: child, x: left, width: child.span * scale });
      left += child.span * scale;
    }
  }
}

export function rowTop(viewport: Viewport, depth: number): number {
  const distance = depth * ROW_HEIGHT - viewport.offset;
  return viewport.icicle ? distance : viewport.height - distance - ROW_HEIGHT;
}
