/** Branches as a table that opens and closes: the call tree, and a method's callers and callees. */
import { element, frameName, swatch } from "../dom";
import { paintOf } from "../flame/paint";
import { formatChange, formatDifference, formatShare, formatWeight } from "../format";
import type { Branch } from "../model/branch";
import type { Search } from "../model/search";
import type { Store } from "../store";
import { openFrameMenu } from "./frame-menu";
import { shareCell, Table, type Column } from "./table";

const INDENT = 12;
/** It opens on the frames that have this share of its root. */
const HOT_SHARE = 0.25;
const MOST_OPENED = 200000;
const MOST_MATCHES_OPENED = 100;

export class CallTree {
  private readonly table: Table<Branch>;
  private open = new Set<Branch>();
  private root: Branch | undefined;
  private search: Search | undefined;
  /** Of the rows in sight. Indents count from it, so that deep frames stay in sight too. */
  private leastDepth = 0;

  /** A `brief` one has no self columns, and opens only its first level. */
  constructor(
    host: HTMLElement,
    private readonly store: Store,
    private readonly brief = false,
  ) {
    this.table = new Table(host, {
      choose: (branch, event): void => {
        if (!(event instanceof KeyboardEvent) || event.key === "Enter") this.toggle(branch, event.shiftKey);
      },
      menu: (branch, x, y): void => openFrameMenu(store, branch, x, y),
      press: (branch, event): boolean => this.press(branch, event.key),
      attributes: (branch): Record<string, number | boolean> => ({
        "aria-level": branch.depth + 1,
        ...(this.childrenOf(branch).length ? { "aria-expanded": this.open.has(branch) } : {}),
      }),
      prepare: (rows): void => void (this.leastDepth = Math.min(...rows.map(({ depth }) => depth))),
    });
  }

  show(root: Branch): void {
    const { search } = this.store.scene;
    const isNew = root !== this.root;
    if (isNew) {
      [this.root, this.open] = [root, new Set()];
      this.openBelow(root, (branch) => !this.brief && branch.total >= root.total * HOT_SHARE);
    }
    if (!this.brief && (isNew || search !== this.search)) {
      for (const match of search?.outermost(root).slice(0, MOST_MATCHES_OPENED) ?? []) this.openWayTo(match);
    }
    this.search = search;
    this.list();
    if (isNew) this.table.reveal(undefined);
  }

  reveal(branch: Branch): void {
    this.openWayTo(branch);
    this.list();
    this.table.reveal(branch);
  }

  openAll(open: boolean): void {
    this.open.clear();
    if (open && this.root) this.openBelow(this.root, () => true);
    this.list();
  }

  private childrenOf(branch: Branch): Branch[] {
    return branch.heaviestFirst().filter((child) => this.store.scene.shows(child));
  }

  private openWayTo(branch: Branch): void {
    for (let above = branch.parent; above; above = above.parent) this.open.add(above);
  }

  private openBelow(top: Branch, wanted: (branch: Branch) => boolean): void {
    const queue = [top];
    for (const branch of queue) {
      this.open.add(branch);
      if (queue.length < MOST_OPENED) for (const child of branch.children()) if (wanted(child)) queue.push(child);
    }
  }

  /** A frame with one callee opens that too, since there is nothing to choose. */
  private toggle(branch: Branch, wholly: boolean): void {
    if (!this.open.delete(branch)) this.openBelow(branch, (child) => wholly || child.parent?.children().length === 1);
    this.list();
  }

  private press(branch: Branch, key: string): boolean {
    if (key !== "ArrowLeft" && key !== "ArrowRight") return false;
    const opens = key === "ArrowRight";
    if (opens !== this.open.has(branch) && this.childrenOf(branch).length) this.toggle(branch, false);
    else this.table.reveal((opens ? this.childrenOf(branch)[0] : branch.parent) ?? branch);
    return true;
  }

  private list(): void {
    const rows: Branch[] = [];
    for (const waiting = this.root ? [this.root] : []; waiting.length; ) {
      const branch = waiting.pop() as Branch;
      rows.push(branch);
      if (this.open.has(branch)) for (const child of this.childrenOf(branch).reverse()) waiting.push(child);
    }
    this.table.show(this.columns(), rows);
  }

  private nameCell(branch: Branch): HTMLElement {
    const { scene } = this.store;
    const name = frameName(branch.text);
    const isMatch = scene.search?.matches[branch.name] === 1 && branch !== scene.root;
    const cell = element("span.twig", branch.parent ? swatch(paintOf(scene, branch).key) : "", isMatch ? element("mark", name) : name);
    cell.style.marginLeft = `${(branch.depth - this.leastDepth) * INDENT}px`;
    return cell;
  }

  private columns(): Column<Branch>[] {
    const { unit, forest } = this.store.scene;
    const whole = this.root?.total ?? 0;
    const hasSelf = !this.brief && this.root?.course.down;
    const number = (title: string, cell: Column<Branch>["cell"]): Column<Branch> => ({ title, kind: "number", cell });
    const self = [
      number("Self", (branch) => formatWeight(branch.self("value"), unit)),
      number("", (branch) => formatShare(branch.self("value"), whole)),
    ];
    const selfChange = number("Self change", (branch) => formatDifference(branch.self("base"), branch.self("value"), unit));
    return [
      number("Total", ({ total }) => formatWeight(total, unit)),
      number("", ({ total }) => shareCell(total, whole)),
      ...(hasSelf ? self : []),
      ...(forest.compares ? [number("Change", ({ base, total }) => formatChange(base, total)), ...(hasSelf ? [selfChange] : [])] : []),
      { title: "Frame", kind: "text", cell: (branch) => this.nameCell(branch) },
    ];
  }
}
