/** The chosen samples on a tree, as columns. Siblings may share a name: branch.ts merges them when they are seen. */
import { MARKER } from "../data/frame-types";
import type { Names } from "../data/names";

export const ROOT = 0;

export interface Weights {
  value: Float64Array;
  count: Float64Array;
  /** The baseline's value, scaled. */
  base: Float64Array;
}

function weights(size: number): Weights {
  return { value: new Float64Array(size), count: new Float64Array(size), base: new Float64Array(size) };
}

function widened<T extends Uint32Array | Uint8Array | Float64Array>(column: T): T {
  const wider = new (column.constructor as new (length: number) => T)(column.length * 2);
  wider.set(column);
  return wider;
}

export class Forest {
  size = 1;
  /** A parent comes before its children. */
  parent: Uint32Array;
  name: Uint32Array;
  line: Uint32Array;
  type: Uint8Array;
  readonly self: Weights;
  /** These four are set by `finish`. A link is ROOT where there is none. */
  total = weights(0);
  firstChild = new Uint32Array();
  nextSibling = new Uint32Array();
  depth = 0;

  constructor(
    readonly names: Names,
    /** So many levels below the root are threads or other groups, which stay there whatever happens. */
    readonly levels: number,
    /** It has a baseline. */
    readonly compares: boolean,
    room: number,
  ) {
    [this.parent, this.name, this.line] = [0, 1, 2].map(() => new Uint32Array(room));
    this.type = new Uint8Array(room);
    this.self = weights(room);
    this.name[ROOT] = names.add("all");
    this.type[ROOT] = MARKER;
  }

  add(parent: number, name: number, type: number, line: number): number {
    if (this.size === this.parent.length) this.widen();
    this.parent[this.size] = parent;
    this.name[this.size] = name;
    this.type[this.size] = type;
    this.line[this.size] = line;
    return this.size++;
  }

  /** Whether a node is a frame of a stack, and neither the root nor a group. */
  isFrame(node: number): boolean {
    for (let level = 0; level < this.levels; level++) node = this.parent[node];
    return node !== ROOT;
  }

  finish(): this {
    const { size, parent, self } = this;
    const { value, count, base } = (this.total = {
      value: self.value.slice(0, size),
      count: self.count.slice(0, size),
      base: self.base.slice(0, size),
    });
    const [first, next, height] = [0, 1, 2].map(() => new Uint32Array(size));
    for (let node = size - 1; node > ROOT; node--) {
      if (!value[node] && !base[node]) continue;
      const above = parent[node];
      value[above] += value[node];
      count[above] += count[node];
      base[above] += base[node];
      height[above] = Math.max(height[above], height[node] + 1);
      next[node] = first[above];
      first[above] = node;
    }
    [this.firstChild, this.nextSibling, this.depth] = [first, next, height[ROOT]];
    return this;
  }

  /** Visits every node that has weight, depth first. `enter` says whether to go below it; then `leave` follows. */
  walk(enter: (node: number) => boolean, leave?: (node: number) => void): void {
    const { firstChild, nextSibling, parent } = this;
    for (let node = firstChild[ROOT]; node !== ROOT; ) {
      if (enter(node)) {
        if (firstChild[node]) {
          node = firstChild[node];
          continue;
        }
        leave?.(node);
      }
      while (node !== ROOT && !nextSibling[node]) if ((node = parent[node]) !== ROOT) leave?.(node);
      node = nextSibling[node];
    }
  }

  private widen(): void {
    const { self } = this;
    [this.parent, this.name, this.line] = [this.parent, this.name, this.line].map(widened);
    this.type = widened(this.type);
    [self.value, self.count, self.base] = [self.value, self.count, self.base].map(widened);
  }
}
