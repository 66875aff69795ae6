/** The side panel: states, labels, pools and threads, each with its share and a box to choose it. */
import type { Context } from "../data/recording";
import { button, byId, element, having, part, refill } from "../dom";
import { formatCount, formatShare, formatWeight } from "../format";
import { choiceOf, facetTitle, facetValue, labelFacets } from "../model/facets";
import type { Scene } from "../model/scene";
import { toggled } from "../model/state";
import type { Store } from "../store";

/** Of one list, until the reader asks for more. */
const PAGE = 100;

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
  private limit = PAGE;
  private whole = 0;

  constructor(private readonly store: Store) {
    const group = byId("group", HTMLSelectElement);
    this.labels = labelFacets(store.recording.contexts);
    for (const facet of this.labels) group.append(new Option(facetTitle(facet), facet));
    group.addEventListener("change", () => store.change({ group: group.value, zoom: [] }));
    store.listen((scene) => {
      group.value = scene.state.group;
      if (scene.state.panel) this.draw(scene);
    });
  }

  private draw({ recording, selection }: Scene): void {
    const members = recording.contexts
      .map((context, i) => ({ context, weight: selection.contextWeights[i] }))
      .filter(({ context, weight }) => weight > 0 && !(context.idle && selection.idle.hidden));
    this.whole = members.reduce((sum, { weight }) => sum + weight, 0);
    const section = (title: string, rows: HTMLElement[]): HTMLElement =>
      having(element("section", element("h2", title), ...rows), { "aria-label": title });
    const plain = (facet: string, title: string): HTMLElement[] => {
      const entries = entriesOf(facet, members);
      const says = entries.length > 1 || (facet !== "state" && entries[0]?.members[0].context.labels.has(title));
      return says ? [section(title, this.list(entries, (entry) => [this.row(facet, entry)]))] : [];
    };
    refill(part("facets"), [
      ...plain("state", "States"),
      ...this.labels.flatMap((facet) => plain(facet, facetTitle(facet))),
      section("Threads", this.list(entriesOf("pool", members), (pool) => this.poolRows(pool))),
    ]);
  }

  private list(entries: Entry[], rowsOf: (entry: Entry) => HTMLElement[]): HTMLElement[] {
    const rows = entries.slice(0, this.limit).flatMap(rowsOf);
    const more = (): void => {
      this.limit *= 4;
      this.store.refresh();
    };
    return entries.length > this.limit ? [...rows, button("link", more, `${formatCount(entries.length - this.limit)} more`)] : rows;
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
    return isOpen ? [row, element("div.inner", ...this.list(threads, (thread) => [this.row("thread", thread)]))] : [row];
  }

  private row(facet: string, { value, weight, members }: Entry): HTMLElement {
    const { store } = this;
    const choice = choiceOf(facet, value);
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: store.state.only.includes(choice) });
    box.addEventListener("change", () => store.change({ only: toggled(store.state.only, choice) }));
    const states = entriesOf("state", members).map((state) => `${formatShare(state.weight, weight, 0)} ${state.value}`);
    const title = [value, formatWeight(weight, store.scene.unit), ...(states.length > 1 ? states : [])].join("\n");
    const row = element("div.facet", element("label", box, element("span", value)), element("span.share", formatShare(weight, this.whole, 1)));
    row.style.setProperty("--share", `${(100 * weight) / this.whole}%`);
    return having(row, { title });
  }
}
