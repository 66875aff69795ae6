/** Where frames go, apart from how they are drawn. Lengths are CSS pixels. */
import { ROOT, type Tree } from "./tree";

export const ROW_HEIGHT = 18;
const LEAST_WIDTH = 0.25;

export interface Box {
  node: number;
  x: number;
  width: number;
}

export interface Layout {
  /** The node that fills the width. */
  focus: number;
  /** By depth, each from left to right. */
  rows: Box[][];
}

/** The part of a layout that is on screen. */
export interface Viewport {
  width: number;
  height: number;
  /** How far the root's edge of the graph is scrolled out of sight. */
  offset: number;
  icicle: boolean;
}

export function layOut(tree: Tree, focus: number, width: number): Layout {
  const rows = Array.from({ length: tree.depth[focus] + 1 }, (): Box[] => []);
  for (let node = focus; ; node = tree.parent[node]) {
    rows[tree.depth[node]].push({ node, x: 0, width });
    if (node === ROOT) break;
  }
  const scale = width / tree.span[focus];
  for (let node = focus + 1; node < tree.end[focus]; ) {
    const span = tree.span[node] * scale;
    if (span >= LEAST_WIDTH) {
      (rows[tree.depth[node]] ??= []).push({ node, x: (tree.start[node] - tree.start[focus]) * scale, width: span });
      node++;
    } else {
      node = tree.end[node];
    }
  }
  return { focus, rows };
}

export function rowTop(viewport: Viewport, depth: number): number {
  const distance = depth * ROW_HEIGHT - viewport.offset;
  return viewport.icicle ? distance : viewport.height - distance - ROW_HEIGHT;
}

export function boxAt(layout: Layout, viewport: Viewport, x: number, y: number): Box | undefined {
  const depth = Math.floor((viewport.offset + (viewport.icicle ? y : viewport.height - y)) / ROW_HEIGHT);
  if (depth < 0 || depth >= layout.rows.length) return undefined;
  return layout.rows[depth].find((box) => x >= box.x && x < box.x + box.width);
}
