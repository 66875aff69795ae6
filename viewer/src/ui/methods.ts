/** The table of methods, beside the callers, callees and lines of the chosen one. */
import { FRAME_TYPES } from "../data/frame-types";
import { splitPackage } from "../data/names";
import { element, frameName, part, swatch } from "../dom";
import { paintOfChange } from "../flame/paint";
import { formatDifference, formatShare, formatWeight } from "../format";
import { callees, callers } from "../model/branch";
import type { Forest } from "../model/forest";
import { outermostCalls, tallyLines, tallyMethods, type Tally } from "../model/methods";
import type { Scene } from "../model/scene";
import type { Store } from "../store";
import { CallTree } from "./call-tree";
import { nameLines } from "./frame-menu";
import { openMenu } from "./menu";
import { shareCell, Table, type Column } from "./table";

/** What each column is sorted by, largest first. A "-" before its key turns that round. */
const SORTS: Record<string, ((tally: Tally) => number) | undefined> = {
  self: ({ self }) => self,
  total: ({ total }) => total,
  selfChange: ({ self, baseSelf }) => self - baseSelf,
  totalChange: ({ total, baseTotal }) => total - baseTotal,
  name: ({ key }) => -key,
};

export class Methods {
  private readonly table: Table<Tally>;
  private readonly lines = new Table<Tally>(part("lines"), {});
  private readonly callers: CallTree;
  private readonly callees: CallTree;
  private tallied: { forest: Forest; methods: Tally[] } | undefined;
  private detailed: Tally | undefined;

  constructor(private readonly store: Store) {
    const names = store.recording.names.all;
    this.table = new Table(part("method-table"), {
      choose: ({ key }): void => store.change({ method: names[key] }, true),
      menu: ({ key }, x, y): void => openMenu(nameLines(store, names[key]), x, y),
    });
    this.callers = new CallTree(part("callers"), store, true);
    this.callees = new CallTree(part("callees"), store, true);
  }

  show(scene: Scene): void {
    const { forest, search, state } = scene;
    if (this.tallied?.forest !== forest) this.tallied = { forest, methods: tallyMethods(forest) };
    const { methods } = this.tallied;
    const sort = state.sort || (forest.compares ? "selfChange" : "self");
    const by = SORTS[sort.replace("-", "")] ?? ((): number => 0);
    const sign = sort.startsWith("-") ? -1 : 1;
    const rows = methods.filter(({ key }) => !state.search || search?.matches[key]);
    rows.sort((a, b) => sign * (by(b) - by(a)) || b.total - a.total || a.key - b.key);
    const name = forest.names.find(state.method);
    const chosen: Tally | undefined = methods.find(({ key }) => key === name) ?? rows[0];
    this.table.chosen = chosen;
    this.table.show(this.columns(scene, sort), rows);
    part("method").hidden = !chosen;
    if (!chosen || chosen === this.detailed) return;
    this.table.reveal(chosen);
    this.detail(scene, chosen);
  }

  private columns(scene: Scene, sort: string): Column<Tally>[] {
    const { unit, root, forest } = scene;
    const sorted = (key: string, title: string, cell: Column<Tally>["cell"], kind = "number"): Column<Tally> => ({
      title,
      kind,
      cell,
      sort: {
        order: sort.replace("-", "") !== key ? "none" : (sort === key) === (key === "name") ? "ascending" : "descending",
        choose: () => this.store.change({ sort: sort === key ? `-${key}` : key }, true),
      },
    });
    const change = (key: number, before: number, now: number): HTMLElement =>
      element(scene.isNoise(key) ? "span.muted" : "span", formatDifference(before, now, unit));
    const beside = (key: string, title: string, of: (tally: Tally) => [number, number]): Column<Tally> =>
      forest.compares
        ? sorted(key, title, (tally) => change(tally.key, ...of(tally)))
        : { title: "", kind: "number", cell: (tally) => shareCell(of(tally)[1], root.total) };
    const name = ({ key, type, total, baseTotal }: Tally): HTMLElement => {
      const paint = forest.compares ? paintOfChange(baseTotal, total, scene.isNoise(key)) : FRAME_TYPES[type];
      const [prefix, member] = splitPackage(forest.names.all[key]);
      return element("span", swatch(paint.key), member, element("span.package", prefix.slice(0, -1)));
    };
    return [
      sorted("self", "Self", ({ self }) => formatWeight(self, unit)),
      beside("selfChange", "Self change", ({ baseSelf, self }) => [baseSelf, self]),
      sorted("total", "Total", ({ total }) => formatWeight(total, unit)),
      beside("totalChange", "Total change", ({ baseTotal, total }) => [baseTotal, total]),
      sorted("name", "Method", name, "text"),
    ];
  }

  private detail({ forest, unit, root }: Scene, method: Tally): void {
    this.detailed = method;
    const nodes = outermostCalls(forest, method.key);
    const share = (weight: number): string => `${formatWeight(weight, unit)} (${formatShare(weight, root.total)})`;
    part("method-name").replaceChildren(frameName(forest.names.all[method.key]));
    part("method-figures").textContent = `Total ${share(method.total)}, self ${share(method.self)}`;
    this.callers.show(callers(forest, method.key, nodes));
    this.callees.show(callees(forest, method.key, nodes));
    const lines = tallyLines(forest, method.key);
    const known = lines.some(({ key }) => key > 0);
    part("lines").hidden = !known;
    part("no-lines").hidden = known;
    const columns: Column<Tally>[] = [
      { title: "Total", kind: "number", cell: ({ total }) => formatWeight(total, unit) },
      { title: "", kind: "number", cell: ({ total }) => shareCell(total, method.total) },
      { title: "Self", kind: "number", cell: ({ self }) => formatWeight(self, unit) },
      { title: "Line", kind: "text", cell: ({ key }) => (key ? String(key) : "unknown") },
    ];
    this.lines.show(columns, lines);
  }
}
