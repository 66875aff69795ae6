/** What was recorded, and the tabs of its events. */
import type { RecordedEvent } from "../data/recording";
import { button, element, having, part, refill } from "../dom";
import { formatCount, formatInstant, formatWeight } from "../format";
import type { Scene } from "../model/scene";
import { FINDINGS } from "../model/state";
import type { Store } from "../store";

function sum(column: Float64Array): number {
  return column.reduce((total, value) => total + value, 0);
}

export function titleOf({ recording, event }: Scene): string {
  return recording.payload.title || `${event.measure}${recording.payload.diff ? " against a baseline" : ""}`;
}

function factsOf(store: Store, event: RecordedEvent): HTMLElement[] {
  const { dated, start } = store.recording.payload;
  const facts = [["Samples", formatCount(sum(event.rows.count))], ...event.facts];
  if (dated) facts.push(["Started", formatInstant(start)]);
  return facts.map(([label, text]) => element("div", element("dt", label), element("dd", text)));
}

function makeTabs(store: Store): Map<string, HTMLElement> {
  const { events, payload } = store.recording;
  const tabs = new Map<string, HTMLElement>();
  const add = (name: string, title: string, note: HTMLElement): void => {
    const choose = (): void => store.change({ tab: name, ...(name === FINDINGS ? {} : { zoom: [], finding: 0 }) });
    tabs.set(name, having(button("", choose, title, " ", note), { role: "tab" }));
  };
  for (const { name, title, unit, rows } of events) {
    add(name, title, element("small", rows.value.length ? formatWeight(sum(rows.value), unit) : "none"));
  }
  const { analysis } = payload;
  const count = analysis ? analysis.warnings.length + analysis.findings.filter(({ rule }) => rule).length : 0;
  if (analysis || payload.noAnalysis) add(FINDINGS, "Findings", element("small.badge", count ? String(count) : ""));
  part("tabs").append(...tabs.values());
  part("tabs").addEventListener("keydown", (event) => {
    const all = [...tabs.values()];
    const step = { ArrowLeft: all.length - 1, ArrowRight: 1 }[event.key];
    const next = step === undefined ? undefined : all[(all.indexOf(event.target as HTMLElement) + step) % all.length];
    next?.focus();
    next?.click();
  });
  return tabs;
}

export function startHeader(store: Store): void {
  const { subject, absent, verdict } = store.recording.payload;
  const caveats = [...(verdict ? [verdict] : []), ...store.recording.payload.caveats];
  having(part("subject"), { title: subject }).textContent = subject;
  part("absent").textContent = absent.length ? `Not recorded: ${absent.join(", ")}` : "";
  part("caveats").append(...caveats.map((caveat) => element("li", caveat)));
  part("caveats").hidden = caveats.length === 0;
  const tabs = makeTabs(store);
  let described: RecordedEvent | undefined;
  store.listen((scene) => {
    const chosen = tabs.get(scene.state.tab) ?? tabs.get(scene.event.name);
    for (const tab of tabs.values()) having(tab, { "aria-selected": tab === chosen, tabindex: tab === chosen ? 0 : -1 });
    if (described === scene.event) return;
    described = scene.event;
    document.title = part("title").textContent = titleOf(scene);
    refill(part("facts"), factsOf(store, scene.event));
  });
}
