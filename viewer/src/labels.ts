/** Frame names in little room: the package goes first, and Class.method stays longest. */

/** A package is lower-case words before a class, which in turn has a method after it. */
const PACKAGE = /^(?:[\w$]+\/)+(?=[^/(]+\.)|^(?:[a-z_][a-z\d_]*\.)+(?=[A-Z$_][^.]*\.)/;

export function splitPackage(name: string): [string, string] {
  const prefix = PACKAGE.exec(name)?.[0] ?? "";
  return [prefix, name.slice(prefix.length)];
}

/** Ever shorter ways to write a name. */
function spellings(name: string): string[] {
  const [prefix, member] = splitPackage(name);
  const bare = member.replace(/(?<=.)\(.*/, "");
  return [name, prefix.replace(/(\w)[\w$]*/g, "$1") + member, member, bare, bare.replace(/[.+/]0x[\da-f]+/, "")];
}

export class Labels {
  private readonly widths = new Map<string, number>();

  constructor(private readonly measure: (text: string) => number) {}

  fit(name: string, room: number, mark = ""): string {
    const choices = spellings(name);
    room -= this.width(mark);
    return mark + (choices.find((text) => this.width(text) <= room) ?? this.cut(choices[choices.length - 1], room));
  }

  private width(text: string): number {
    let width = 0;
    for (const character of text) {
      const known = this.widths.get(character) ?? this.measure(character);
      this.widths.set(character, known);
      width += known;
    }
    return width;
  }

  private head(text: string, room: number): string {
    let kept = "";
    for (const character of text) {
      room -= this.width(character);
      if (room < 0) break;
      kept += character;
    }
    return kept;
  }

  /** Neighbours often share a class, so the method is what tells them apart. */
  private cut(text: string, room: number): string {
    const [, owner, method] = /^([^[].*)(?:\.|::)([^.:]+(?::\d+)?)$/.exec(text) ?? [text, "", text];
    const spare = room - this.width(`…${method}`);
    const start = this.head(owner, spare);
    if (start.length >= 3) return `${start}…${method}`;
    if (this.width(method) <= room) return method;
    const kept = this.head(method, room - this.width("…"));
    return kept.length >= 2 ? `${kept}…` : "";
  }
}
