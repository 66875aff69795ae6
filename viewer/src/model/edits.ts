/** Changes to the tree's shape. An edit is a verb, a tab, and a frame's name or a package that ends in "*". */
import { splitPackage } from "../data/names";
import { Forest, ROOT } from "./forest";

export const VERBS = {
  focus: "Focus on",
  fold: "Fold",
  hide: "Hide",
  drop: "Drop stacks with",
  recursion: "Fold the recursion of",
  frameworks: "Fold frameworks",
};
export type Verb = keyof typeof VERBS;

export function editOf(verb: Verb, target: string): string {
  return `${verb}\t${target}`;
}

export function describeEdit(edit: string): string {
  const [verb, target = ""] = edit.split("\t");
  return `${Object.keys(VERBS).includes(verb) ? VERBS[verb as Verb] : verb} ${splitPackage(target)[1]}`.trim();
}

const DROPPED = -1;

/** Given a node of the old tree and the copy of its parent, gives its own copy: new, an earlier one, or DROPPED. */
type Rule = (node: number, above: number) => number;

/** The project that a package belongs to: org/springframework/*, org/apache/catalina/*, java/util/*. */
function libraryOf(name: string): string | undefined {
  const words = splitPackage(name)[0].match(/[^./]+[./]/g);
  return words ? `${words.slice(0, /^(org.apache|com.google|com.sun|org.eclipse)\W/.test(name) ? 3 : 2).join("")}*` : undefined;
}

function ruleFor(verb: string, target: string, from: Forest, to: Forest, own: Set<number>): Rule | undefined {
  const { names } = from;
  const isPackage = /[./]\*$/.test(target);
  const isTarget = names.all.map((name) => (isPackage ? name.startsWith(target.slice(0, -1)) : name === target));
  const hits = (node: number): boolean => isTarget[from.name[node]];
  const keep: Rule = (node, above) => to.add(above, from.name[node], from.type[node], from.line[node]);
  const foldInto = (name: number, node: number, above: number): number =>
    to.name[above] === name ? above : to.add(above, name, from.type[node], 0);
  switch (verb) {
    case "focus":
      return (node, above) => (to.isFrame(above) || hits(node) ? keep(node, above) : above);
    case "hide":
      return (node, above) => (hits(node) ? above : keep(node, above));
    case "drop":
      return (node, above) => (hits(node) ? DROPPED : keep(node, above));
    case "fold":
      if (!isPackage) return (node, above) => (isTarget[to.name[above]] ? above : keep(node, above));
      return (node, above) => (hits(node) ? foldInto(names.add(target), node, above) : keep(node, above));
    case "recursion":
      return (node, above) => {
        for (let at = above; hits(node) && at !== ROOT; at = to.parent[at]) if (to.name[at] === from.name[node]) return at;
        return keep(node, above);
      };
    case "frameworks": {
      const libraries = names.all.map(libraryOf);
      const ids = libraries.map((library) => (library ? names.add(library) : -1));
      // What the application calls stays whole, since that is where its time goes.
      const inApplication = new Uint8Array(from.size);
      return (node, above) => {
        inApplication[node] = inApplication[from.parent[node]] || Number(own.has(from.name[node]));
        const library = ids[from.name[node]];
        return library < 0 || inApplication[node] ? keep(node, above) : foldInto(library, node, above);
      };
    }
  }
  return undefined;
}

/** `own` has the names of the application's methods. */
export function applyEdit(from: Forest, edit: string, own: Set<number>): Forest {
  const [verb, target = ""] = edit.split("\t");
  const to = new Forest(from.names, from.levels, from.compares, from.size + 1);
  const rule = ruleFor(verb, target, from, to, own);
  if (!rule) return from;
  const copies = new Int32Array(from.size);
  for (let node = ROOT; node < from.size; node++) {
    const above = copies[from.parent[node]];
    if (from.isFrame(node)) copies[node] = above === DROPPED ? DROPPED : rule(node, above);
    else if (node !== ROOT) copies[node] = to.add(above, from.name[node], from.type[node], 0);
    const copy = copies[node];
    if (copy === DROPPED || (verb === "focus" && !to.isFrame(copy))) continue;
    to.self.value[copy] += from.self.value[node];
    to.self.count[copy] += from.self.count[node];
    to.self.base[copy] += from.self.base[node];
  }
  return to.finish();
}
