/** Holds the scene, keeps the URL in step with it, and tells the parts of the page when it changes. */
import type { Recording } from "./data/recording";
import { Scene } from "./model/scene";
import { firstState, fromFragment, toFragment, type State } from "./model/state";

export class Store {
  scene: Scene;
  /** The next drag on the timeline chooses the baseline. */
  picksBaseline = false;
  private readonly first: State;
  private readonly listeners: ((scene: Scene) => void)[] = [];

  constructor(readonly recording: Recording) {
    this.first = firstState(recording.payload);
    this.scene = new Scene(recording, fromFragment(location.hash, this.first));
    addEventListener("popstate", () => this.show(fromFragment(location.hash, this.first)));
  }

  get state(): State {
    return this.scene.state;
  }

  listen(listener: (scene: Scene) => void): void {
    this.listeners.push(listener);
  }

  /** The browser's Back undoes a change, unless it is `slight`, as a letter typed is. */
  change(changes: Partial<State>, slight = false): void {
    const state = { ...this.state, ...changes };
    const fragment = toFragment(state, this.first);
    try {
      if (fragment !== location.hash.slice(1)) {
        history[slight ? "replaceState" : "pushState"](null, "", `${location.href.split("#")[0]}#${fragment}`);
      }
    } catch {
      // A sandboxed frame has no history, and Safari rations it. The view works without.
    }
    this.show(state);
  }

  refresh(): void {
    for (const listener of this.listeners) listener(this.scene);
  }

  private show(state: State): void {
    this.scene = new Scene(this.recording, state, this.scene);
    this.refresh();
  }
}
