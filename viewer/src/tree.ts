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
  /** The weight of everything to the node's left. */
  readonly start: Float64Array;
  readonly total: Float64Array;
  readonly self: Float64Array;
  readonly samples: Float64Array;
  readonly selfSamples: Float64Array;
  /** For nodes that ran in several ways, the weight by type of all but the main one. */
  readonly otherTypes = new Map<number, number[]>();

  constructor(
    readonly size: number,
    readonly names: string[],
  ) {
    this.name = new Uint32Array(size);
    this.type = new Uint8Array(size);
    this.parent = new Uint32Array(size);
    this.depth = new Uint32Array(size);
    this.end = new Uint32Array(size);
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
    if (node === ROOT) break;
    const parent = tree.parent[node];
    tree.end[parent] ||= tree.end[node];
    tree.total[parent] += tree.total[node];
    tree.samples[parent] += tree.samples[node];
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
  let left = 0;
  while (!input.done) {
    for (let up = input.next(); up > 0; up--) node = tree.parent[node];
    const head = input.next();
    for (let down = head >> 1; down > 0; down--) {
      decodeNode(tree, ++last, node, input, callees);
      node = last;
      tree.start[node] = left;
    }
    const weight = input.next();
    const samples = input.next();
    left += weight;
    tree.total[node] += weight;
    tree.samples[node] += samples;
    const endsInHiddenFrame = head & 1;
    if (!endsInHiddenFrame) {
      tree.self[node] += weight;
      tree.selfSamples[node] += samples;
    }
  }
  sumSubtrees(tree);
  return tree;
}
