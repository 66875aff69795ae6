/** What can be done with a frame, in any view. */
import { splitPackage } from "../data/names";
import { element } from "../dom";
import type { Branch } from "../model/branch";
import { editOf, type Verb } from "../model/edits";
import type { Store } from "../store";
import { openMenu, type Item, type Line } from "./menu";
import { toast } from "./tooltip";

const MOST_PACKAGES = 3;

export function copyText(text: string, what: string): void {
  // A page served over plain HTTP has no clipboard object.
  const bySelection = (): void => {
    const holder = document.body.appendChild(element("pre", text));
    getSelection()?.selectAllChildren(holder);
    toast(document.execCommand("copy") ? `Copied ${what}` : "The browser refused to copy");
    holder.remove();
  };
  if (isSecureContext) navigator.clipboard.writeText(text).then(() => toast(`Copied ${what}`), bySelection);
  else bySelection();
}

/** The callee first, as Java prints a stack. */
export function copyStack(branch: Branch): void {
  const names = branch.path().map(({ text }) => text);
  copyText((branch.course.down ? names.reverse() : names).join("\n"), "the stack");
}

/** Its own, then the wider ones. */
function packagesOf(name: string): string[] {
  const words = (/[./]\*$/.test(name) ? name.slice(0, -1) : splitPackage(name)[0]).match(/[^./]+[./]/g) ?? [];
  const all = words.map((_, i) => `${words.slice(0, words.length - i).join("")}*`).filter((_, i) => i === 0 || i < words.length - 1);
  return all.filter((text, i) => text !== name && (i === 0 || i > all.length - MOST_PACKAGES));
}

export function nameLines(store: Store, name: string): Line[] {
  const edit = (label: string, verb: Verb, target: string): Item => [
    label,
    (): void => store.change({ edits: [...store.state.edits, editOf(verb, target)], zoom: [] }),
  ];
  const verbs = (subject: string, target: string): Line => ({
    subject,
    items: [edit("Focus", "focus", target), edit("Fold", "fold", target), edit("Hide", "hide", target), edit("Drop", "drop", target)],
  });
  return [
    verbs(splitPackage(name)[1], name),
    ...packagesOf(name).map((target) => verbs(target, target)),
    edit("Fold its recursion", "recursion", name),
    ["Show its callers, callees and lines", (): void => store.change({ view: "methods", method: name })],
    ["Search for it", (): void => store.change({ search: name, regex: false })],
    ["Copy the name", (): void => copyText(name, "the name")],
  ];
}

export function openFrameMenu(store: Store, branch: Branch, x: number, y: number): void {
  if (branch.parent) openMenu([...nameLines(store, branch.text), ["Copy the stack", (): void => copyStack(branch)]], x, y);
}
