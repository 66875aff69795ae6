/** The choice of view, the search, and the switches. */
import { asksForSearch, byId, part, setPressed } from "../dom";
import { formatCount } from "../format";
import type { Branch } from "../model/branch";
import { editOf } from "../model/edits";
import type { Scene } from "../model/scene";
import { toggled, type State } from "../model/state";
import type { Store } from "../store";
import { exportLines } from "./export";
import { openMenuBelow } from "./menu";

const SWITCHES = ["regex", "icicle", "reversed", "counts", "panel"] as const;
const FRAMEWORKS = editOf("frameworks", "");

function startSwitches(store: Store): void {
  const views = [...part("views").querySelectorAll("button")];
  const changes = (key: (typeof SWITCHES)[number]): Partial<State> =>
    key === "reversed" ? { reversed: !store.state.reversed, icicle: !store.state.icicle, zoom: [] } : { [key]: !store.state[key] };
  for (const view of views) view.addEventListener("click", () => store.change({ view: view.value }));
  for (const key of SWITCHES) part(key).addEventListener("click", () => store.change(changes(key)));
  part("frameworks").addEventListener("click", () => store.change({ edits: toggled(store.state.edits, FRAMEWORKS), zoom: [] }));
  part("frameworks").hidden = store.recording.own.size === 0;
  part("export").addEventListener("click", () => openMenuBelow(part("export"), exportLines(store)));
  store.listen(({ state }) => {
    for (const view of views) setPressed(view, view.value === state.view);
    for (const key of SWITCHES) setPressed(part(key), state[key]);
    setPressed(part("frameworks"), state.edits.includes(FRAMEWORKS));
  });
}

function startSearch(store: Store, reveal: (branch: Branch) => void): void {
  const box = byId("search", HTMLInputElement);
  let tour: { scene: Scene; found: Branch[]; at: number } | undefined;
  const step = (by: number): void => {
    const { scene } = store;
    tour ??= { scene, found: scene.search?.outermost(scene.root) ?? [], at: by > 0 ? -1 : 0 };
    if (!tour.found.length) return;
    tour.at = (tour.at + by + tour.found.length) % tour.found.length;
    part("place").textContent = `${tour.at + 1} of ${formatCount(tour.found.length)}`;
    reveal(tour.found[tour.at]);
  };
  box.addEventListener("input", () => store.change({ search: box.value }, true));
  box.addEventListener("keydown", (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1));
  part("next").addEventListener("click", () => step(1));
  part("previous").addEventListener("click", () => step(-1));
  addEventListener("keydown", (event) => {
    if (asksForSearch(event)) box.select();
    else if (event.key === "Escape" && event.target !== part("find")) store.change(store.state.search ? { search: "" } : { zoom: [] });
    else return;
    event.preventDefault();
  });
  store.listen((scene) => {
    if (box.value !== scene.state.search) box.value = scene.state.search;
    if (tour?.scene.search !== scene.search || tour?.scene.root !== scene.root) [tour, part("place").textContent] = [undefined, ""];
    part("matched").textContent = scene.describeSearch();
    part("steps").hidden = !scene.search?.findsAny || scene.state.view === "methods";
  });
}

/** `reveal` shows a match in the present view. */
export function startToolbar(store: Store, reveal: (branch: Branch) => void): void {
  startSwitches(store);
  startSearch(store, reveal);
}
