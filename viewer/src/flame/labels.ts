/** Frame names in little room: the package goes first, and Class.method stays longest. */
import { splitPackage } from "../data/names";

export const PADDING = 4;
export const LEAST_LABELLED_WIDTH = 28;

/** Ever shorter ways to write a name. */
function spellings(name: string): string[] {
  const folded = /^(.*[./])?([^./]+[./]\*)$/.exec(name);
  const [prefix, member] = folded ? [folded[1] ?? "", folded[2]] : splitPackage(name);
  const bare = member.replace(/(?<=.)\(.*/, "");
  return [name, prefix.replace(/(\w)[\w$]*/g, "$1") + member, member, bare, bare.replace(/(?:\$\d+)?[.+/]0x[\da-f]+/, "")];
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
