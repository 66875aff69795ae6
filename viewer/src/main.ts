/** The page: it reads its data, starts its parts, and shows those that the view needs. */
import { readRecording } from "./data/recording";
import { element, part } from "./dom";
import { FlameGraph } from "./flame/flame-graph";
import type { Scene } from "./model/scene";
import { FINDINGS } from "./model/state";
import { Store } from "./store";
import { Heatmap } from "./timeline/heatmap";
import { Strip } from "./timeline/strip";
import { CallTree } from "./ui/call-tree";
import { startFilters } from "./ui/filters";
import { fillFindings } from "./ui/findings";
import { startFooter } from "./ui/footer";
import { startHeader } from "./ui/header";
import { Methods } from "./ui/methods";
import { ThreadPanel } from "./ui/threads";
import { startToolbar } from "./ui/toolbar";
import { hideTooltip } from "./ui/tooltip";

function explain(title: string, text: string): void {
  part("empty").replaceChildren(element("h2", title), element("p", text));
  part("empty").hidden = false;
}

function arrange({ state, event, root, recording: { payload } }: Scene): void {
  const isFindings = state.tab === FINDINGS;
  const view = isFindings ? "" : root.span ? state.view : "none";
  const isGraph = !["", "none", "methods", "tree"].includes(view);
  const hasSamples = !isFindings && !event.empty;
  const isTimeline = hasSamples && state.view === "timeline";
  const shown = {
    findings: isFindings,
    tools: hasSamples,
    narrowing: !isFindings,
    footer: hasSamples,
    side: hasSamples && state.panel,
    strip: hasSamples && payload.ticks > 0 && !isTimeline,
    heatmap: isTimeline && payload.ticks > 0,
    timeless: isTimeline && payload.ticks === 0,
    graph: isGraph,
    icicle: isGraph,
    reversed: view !== "methods",
    methods: view === "methods",
    outline: view === "tree",
    outlining: view === "tree",
    empty: false,
  };
  for (const [id, isShown] of Object.entries(shown)) part(id).hidden = !isShown;
  document.body.classList.toggle("counted", state.counts || !["ns", "bytes"].includes(event.unit));
  if (view === "none") explain("No samples", event.empty || "None passes the filters above. Click one to undo it.");
  hideTooltip();
}

function startTheme(store: Store): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const usual = (): string => (system.matches ? "dark" : "light");
  const root = document.documentElement;
  system.addEventListener("change", () => store.refresh());
  store.listen(({ state }) => (root.dataset.theme = state.theme || usual()));
  part("theme").addEventListener("click", () => {
    const theme = root.dataset.theme === "dark" ? "light" : "dark";
    store.change({ theme: theme === usual() ? "" : theme }, true);
  });
  // The density changes when the window moves to another screen.
  const watchDensity = (): void =>
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", () => [store.refresh(), watchDensity()], { once: true });
  watchDensity();
}

/** Parts hear of a change in this order, and those that draw need their final size, so they come last. */
function start(store: Store): void {
  startTheme(store);
  store.listen(arrange);
  startHeader(store);
  startToolbar(store, (branch) => (store.state.view === "tree" ? tree : graph).reveal(branch));
  startFilters(store);
  startFooter(store);
  fillFindings(store);
  new ThreadPanel(store);
  new Strip(store);
  new Heatmap(store);
  const graph = new FlameGraph(store);
  const tree = new CallTree(part("outline"), store);
  const methods = new Methods(store);
  part("expand").addEventListener("click", () => tree.openAll(true));
  part("collapse").addEventListener("click", () => tree.openAll(false));
  store.listen((scene) => {
    if (!part("outline").hidden) tree.show(scene.root);
    if (!part("methods").hidden) methods.show(scene);
  });
  store.refresh();
  part(store.state.view === "tree" ? "outline" : "graph").focus({ preventScroll: true });
}

async function load(): Promise<void> {
  try {
    start(new Store(await readRecording(part("profile").textContent ?? "")));
  } catch (error) {
    explain("This page cannot be shown", error instanceof Error ? error.message : String(error));
  }
  document.documentElement.dataset.ready = "";
}

addEventListener("DOMContentLoaded", () => void load());
