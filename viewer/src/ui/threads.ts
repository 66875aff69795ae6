/** The side panel: states, labels, pools and threads, each with its share and a box to choose it. */
import type { Context } from "../data/recording";
import { button, byId, element, having, part, refill } from "../dom";
import { formatCount, formatShare, formatWeight } from "../format";
import { choiceOf, facetTitle, facetValue, groupTitle, labelFacets, valueTitle } from "../model/facets";
import type { Scene } from "../model/scene";
import { toggled } from "../model/state";
import type { Store } from "../store";

/** Of one list, until the reader asks for more. */
const MOST_THREADS = 100;
const MOST_VALUES = 8;

interface Weighed {
  context: Context;
  weight: number;
}

interface Entry {
  value: string;
  weight: number;
  members: Weighed[];
}

function entriesOf(facet: string, members: Weighed[]): Entry[] {
  const entries = new Map<string, Entry>();
  for (const member of members) {
    const value = facetValue(facet, member.context);
    const entry = entries.get(value) ?? { value, weight: 0, members: [] };
    entry.weight += member.weight;
    entry.members.push(member);
    entries.set(value, entry);
  }
  return [...entries.values()].sort((a, b) => b.weight - a.weight);
}

export class ThreadPanel {
  private readonly labels: string[];
  private openPools: string[] = [];
  /** By a list's facet, where the reader has asked for more. */
  private readonly limits = new Map<string, number>();
  private readonly finder = byId("find", HTMLInputElement);
  private whole = 0;

  constructor(private readonly store: Store) {
    const group = byId("group", HTMLSelectElement);
    this.labels = labelFacets(store.recording.contexts);
    for (const facet of this.labels) group.append(new Option(facetTitle(facet), facet));
    if (this.labels.length) part("panel").textContent = "Threads and labels";
    this.finder.addEventListener("input", () => this.draw(store.scene));
    group.addEventListener("change", () => store.change({ group: group.value, zoom: [] }));
    store.listen((scene) => {
      const chosen = scene.state.group;
      if (![...group.options].some(({ value }) => value === chosen)) group.append(new Option(groupTitle(chosen), chosen));
      group.value = chosen;
      if (scene.state.panel) this.draw(scene);
    });
  }

  private draw({ recording, selection }: Scene): void {
    const members = recording.contexts
      .map((context, i) => ({ context, weight: selection.contextWeights[i] }))
      .filter(({ context, weight }) => weight > 0 && !(context.idle && selection.idle.hidden));
    this.whole = members.reduce((sum, { weight }) => sum + weight, 0);
    const query = this.finder.value.trim().toLowerCase();
    const isFound = (value: string): boolean => value.toLowerCase().includes(query);
    const section = (title: string, rows: HTMLElement[]): HTMLElement[] =>
      rows.length ? [having(element("section", element("h2", title), ...rows), { "aria-label": title })] : [];
    const plain = (facet: string, title: string): HTMLElement[] => {
      const entries = entriesOf(facet, members);
      const says = entries.length > 1 || (facet !== "state" && entries[0]?.members[0].context.labels.has(title));
      const found = says ? entries.filter(({ value }) => isFound(value)) : [];
      return section(title, this.list(facet, found, MOST_VALUES, (entry) => [this.row(facet, entry)]));
    };
    const threads = query
      ? entriesOf("thread", members).filter(({ value }) => isFound(value))
      : entriesOf("pool", members);
    const threadRows = (entry: Entry): HTMLElement[] => (query ? [this.row("thread", entry)] : this.poolRows(entry));
    const sections = [
      ...plain("state", "States"),
      ...this.labels.flatMap((facet) => plain(facet, facetTitle(facet))),
      ...section("Threads", this.list("pool", threads, MOST_THREADS, threadRows)),
    ];
    refill(part("facets"), sections.length || !query ? sections : [element("h2", "Nothing in this view matches")]);
  }

  /** The heaviest, and those that are chosen. */
  private list(facet: string, entries: Entry[], usual: number, rowsOf: (entry: Entry) => HTMLElement[]): HTMLElement[] {
    const limit = this.limits.get(facet) ?? usual;
    const shown = entries.filter(({ value }, i) => i < limit || this.store.state.only.includes(choiceOf(facet, value)));
    const rows = shown.flatMap(rowsOf);
    const more = (): void => {
      this.limits.set(facet, limit * 4);
      this.store.refresh();
    };
    return entries.length > shown.length ? [...rows, button("link", more, `${formatCount(entries.length - shown.length)} more`)] : rows;
  }

  private poolRows(pool: Entry): HTMLElement[] {
    const threads = entriesOf("thread", pool.members);
    if (threads.length === 1) return [this.row("thread", threads[0])];
    const isOpen = this.openPools.includes(pool.value);
    const toggle = (): void => {
      this.openPools = toggled(this.openPools, pool.value);
      this.store.refresh();
    };
    const row = this.row("pool", pool);
    const opener = button("opener", toggle, formatCount(threads.length));
    row.lastElementChild?.before(having(opener, { "aria-expanded": isOpen, "aria-label": `Threads of ${pool.value}` }));
    return isOpen ? [row, element("div.inner", ...this.list("thread", threads, MOST_THREADS, (thread) => [this.row("thread", thread)]))] : [row];
  }

  private row(facet: string, { value, weight, members }: Entry): HTMLElement {
    const { store } = this;
    const choice = choiceOf(facet, value);
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: store.state.only.includes(choice) });
    box.addEventListener("change", () => store.change({ only: toggled(store.state.only, choice) }));
    const states = entriesOf("state", members).map((state) => `${formatShare(state.weight, weight, 0)} ${state.value}`);
    const title = [valueTitle(value), formatWeight(weight, store.scene.unit), ...(states.length > 1 ? states : [])].join("\n");
    const row = element("div.facet", element("label", box, element("span", valueTitle(value))), element("span.share", formatShare(weight, this.whole, 1)));
    row.style.setProperty("--share", `${(100 * weight) / this.whole}%`);
    return having(row, { title });
  }
}
