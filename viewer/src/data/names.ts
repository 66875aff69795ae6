/** The page's names, which are sorted, and after them those that the viewer makes up. */
export class Names {
  private ids: Map<string, number> | undefined;
  private readonly sorted: number;

  constructor(readonly all: string[]) {
    this.sorted = all.length;
  }

  find(text: string): number | undefined {
    this.ids ??= new Map(this.all.map((name, id) => [name, id]));
    return this.ids.get(text);
  }

  add(text: string): number {
    const id = this.find(text) ?? this.all.push(text) - 1;
    this.ids?.set(text, id);
    return id;
  }

  compare(a: number, b: number): number {
    if (a < this.sorted && b < this.sorted) return a - b;
    return this.all[a] < this.all[b] ? -1 : Number(a !== b);
  }
}

/** A package is lower-case words before a class, which in turn has a method after it. */
const PACKAGE = /^(?:[\w$]+\/)+(?=[^/(]+\.|[A-Za-z_$][\w$]*\/(?:0x)?\d)|^(?:[a-z_][a-z\d_]*\.)+(?=[A-Z$_][^.]*(?:\.|$))/;

export function splitPackage(name: string): [string, string] {
  const prefix = PACKAGE.exec(name)?.[0].replace(/[\w$]*\$\$[\w$]*\/$/, "") ?? "";
  return [prefix, name.slice(prefix.length)];
}

/** Short, and the same in every page that has the name. */
export function hashName(name: string): number {
  let hash = 2166136261;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  return hash >>> 1;
}
