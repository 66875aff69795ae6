import { FRAME_TYPES, MARKER } from "./frame-types";
import { decodeNames, NumberStream, type Payload } from "./payload";

export const ROOT = 0;

/** A call tree as columns. Nodes are numbered in preorder, so a subtree is the range from a node to its `end`. */
export class Tree {
  readonly name: Uint32Array;
  /** The frame type that has most of the node's weight. */
  readonly type: Uint8Array;
  readonly parent: Uint32Array;
  readonly depth: Uint32Array;
  readonly end: Uint32Array;
  /** The node's width: its total, and in a diff the baseline's weight of the frames that are gone. */
  readonly span: Float64Array;
  /** The span of everything to the node's left. */
  readonly start: Float64Array;
  readonly total: Float64Array;
  readonly self: Float64Array;
  readonly samples: Float64Array;
  readonly selfSamples: Float64Array;
  /** For nodes that ran in several ways, the weight by type of all but the main one. */
  readonly otherTypes = new Map<number, number[]>();
  /** In a diff, each node's total in the baseline. */
  base: Float64Array | undefined;
  /** With --highlight, 1 for each name that matches. */
  highlighted: Uint8Array | undefined;

  constructor(
    readonly size: number,
    readonly names: string[],
  ) {
    this.name = new Uint32Array(size);
    this.type = new Uint8Array(size);
    this.parent = new Uint32Array(size);
    this.depth = new Uint32Array(size);
    this.end = new Uint32Array(size);
    this.span = new Float64Array(size);
    this.start = new Float64Array(size);
    this.total = new Float64Array(size);
    this.self = new Float64Array(size);
    this.samples = new Float64Array(size);
    this.selfSamples = new Float64Array(size);
  }

  nameOf(node: number): string {
    return this.names[this.name[node]];
  }

  /** The node's weight, by frame type. */
  typeWeights(node: number): number[] {
    const weights = [...(this.otherTypes.get(node) ?? FRAME_TYPES.map(() => 0))];
    weights[this.type[node]] = weights.reduce((rest, weight) => rest - weight, this.total[node]);
    return weights;
  }
}

/** `callees` holds, for each name, the frames that have been seen below it so far. */
function decodeNode(tree: Tree, node: number, parent: number, input: NumberStream, callees: number[][]): void {
  const known = callees[tree.name[parent]];
  const token = input.next();
  if (token < 2) known.push(input.next());
  const frame = known[(token >> 1 || known.length) - 1];
  tree.name[node] = frame >>> 3;
  tree.type[node] = frame & 7;
  tree.parent[node] = parent;
  tree.depth[node] = tree.depth[parent] + 1;
  if (token & 1) {
    const present = input.next();
    const weights = FRAME_TYPES.map((_, type) => (present & (1 << type) ? input.next() : 0));
    tree.otherTypes.set(node, weights);
  }
}

function sumSubtrees(tree: Tree): void {
  for (let node = tree.size - 1; node >= ROOT; node--) {
    tree.end[node] ||= node + 1;
    if (tree.base && tree.total[node] === 0) tree.span[node] = tree.base[node];
    if (node === ROOT) break;
    const parent = tree.parent[node];
    tree.end[parent] ||= tree.end[node];
    tree.total[parent] += tree.total[node];
    tree.samples[parent] += tree.samples[node];
    tree.span[parent] += tree.span[node];
    if (tree.base) tree.base[parent] += tree.base[node];
  }
}

/** Callees stand side by side, after what is left of their caller's span. */
function placeNodes(tree: Tree): void {
  for (let node = ROOT; node < tree.size; node++) {
    let left = tree.start[node] + tree.span[node];
    for (let callee = node + 1; callee < tree.end[node]; callee = tree.end[callee]) left -= tree.span[callee];
    for (let callee = node + 1; callee < tree.end[node]; callee = tree.end[callee]) {
      tree.start[callee] = left;
      left += tree.span[callee];
    }
  }
}

export function decodeTree(payload: Payload): Tree {
  const tree = new Tree(payload.nodes + 1, [...decodeNames(payload.names), "all"]);
  tree.name[ROOT] = tree.names.length - 1;
  tree.type[ROOT] = MARKER;
  const callees = tree.names.map((): number[] => []);
  const input = new NumberStream(payload.tree);
  let node = ROOT;
  let last = ROOT;
  const base = new NumberStream(payload.base ?? "");
  if (payload.base !== undefined) tree.base = new Float64Array(tree.size);
  while (!input.done) {
    for (let up = input.next(); up > 0; up--) node = tree.parent[node];
    const head = input.next();
    for (let down = head >> 1; down > 0; down--) {
      decodeNode(tree, ++last, node, input, callees);
      node = last;
    }
    const weight = input.next();
    const samples = input.next();
    if (tree.base) tree.base[node] += base.next() / payload.scale;
    tree.span[node] += weight;
    tree.total[node] += weight;
    tree.samples[node] += samples;
    const endsInHiddenFrame = head & 1;
    if (!endsInHiddenFrame) {
      tree.self[node] += weight;
      tree.selfSamples[node] += samples;
    }
  }
  sumSubtrees(tree);
  placeNodes(tree);
  if (payload.highlighted !== undefined) {
    tree.highlighted = new Uint8Array(tree.names.length);
    for (const names = new NumberStream(payload.highlighted); !names.done; ) tree.highlighted[names.next()] = 1;
  }
  return tree;
}
