/** The flame graph's scrolling, pointer and keys. */
import { byId, part } from "../dom";
import type { Branch } from "../model/branch";
import { zoomTo } from "../model/scene";
import type { Store } from "../store";
import { copyStack, openFrameMenu } from "../ui/frame-menu";
import { describeFrame } from "../ui/frame-tip";
import { hideTooltip, showTooltip } from "../ui/tooltip";
import { Painter } from "./draw";
import { Layout, ROW_HEIGHT, rowTop, type Box, type Viewport } from "./layout";

/** Callers that stay in sight after a zoom. */
const CONTEXT_ROWS = 3;
/** A frame that is found is shown with at least this share of the width. */
const LEAST_FOUND_SHARE = 0.04;

export class FlameGraph {
  private readonly host = part("graph");
  private readonly canvas = byId("canvas", HTMLCanvasElement);
  private readonly painter = new Painter(this.canvas);
  private layout: Layout | undefined;
  private offset = 0;
  /** Where `draw` left the scroll bar, to tell the reader's scrolling from its own. */
  private scrollTop = 0;
  private hovered: Branch | undefined;
  private chosen: Branch | undefined;

  constructor(private readonly store: Store) {
    const { host, canvas } = this;
    store.listen(() => this.draw());
    new ResizeObserver(() => this.draw()).observe(host);
    host.addEventListener("scroll", () => this.follow());
    host.addEventListener("keydown", (event) => this.press(event));
    canvas.addEventListener("mousemove", (event) => this.hover(this.boxAt(event)?.branch, event));
    canvas.addEventListener("mouseleave", (event) => this.hover(undefined, event));
    canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box) this.zoom(box.branch);
    });
    canvas.addEventListener("contextmenu", (event) => {
      const box = this.boxAt(event);
      if (!box) return;
      event.preventDefault();
      openFrameMenu(store, box.branch, event.clientX, event.clientY);
    });
  }

  /** Zooms only as far as it takes to see the frame. */
  reveal(branch: Branch): void {
    let wide = branch;
    while (wide.parent && branch.span >= wide.parent.span * LEAST_FOUND_SHARE) wide = wide.parent;
    this.store.change(zoomTo(wide), true);
    this.choose(branch);
  }

  private get viewport(): Viewport {
    return { width: this.host.clientWidth, height: this.host.clientHeight, offset: this.offset, icicle: this.store.state.icicle };
  }

  private boxAt(event: MouseEvent): Box | undefined {
    return this.layout?.boxAt(this.viewport, event.offsetX, event.offsetY);
  }

  private zoom(branch: Branch): void {
    this.chosen = branch;
    this.store.change(zoomTo(branch));
  }

  private hover(branch: Branch | undefined, event: MouseEvent): void {
    if (branch) showTooltip(describeFrame(this.store.scene, branch), event.clientX, event.clientY);
    else hideTooltip();
    if (branch === this.hovered) return;
    this.hovered = branch;
    this.canvas.style.cursor = branch ? "pointer" : "";
    this.draw();
  }

  private follow(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.host;
    if (scrollTop === this.scrollTop || !clientHeight) return;
    this.offset = this.store.state.icicle ? scrollTop : scrollHeight - clientHeight - scrollTop;
    this.hovered = undefined;
    hideTooltip();
    this.draw();
  }

  private draw(): void {
    const { host } = this;
    const { scene } = this.store;
    if (!host.clientHeight) return;
    const height = host.clientHeight;
    if (this.layout?.focus !== scene.focus) {
      this.offset = (scene.focus.depth - CONTEXT_ROWS) * ROW_HEIGHT;
      this.hovered = undefined;
    }
    if (this.layout?.focus !== scene.focus || this.layout.width !== host.clientWidth) {
      this.layout = new Layout(scene, host.clientWidth);
    }
    // The rows that come into sight may be the last.
    this.layout.row(Math.ceil((Math.max(this.offset, 0) + height) / ROW_HEIGHT));
    const extent = Math.max(this.layout.rowCount * ROW_HEIGHT, height);
    part("extent").style.height = `${extent}px`;
    this.offset = Math.max(0, Math.min(this.offset, extent - height));
    this.painter.paint({ scene, layout: this.layout, viewport: this.viewport, outlined: [this.hovered, this.chosen] });
    const wanted = scene.state.icicle ? this.offset : extent - height - this.offset;
    // Setting it would end a smooth scroll.
    if (Math.abs(host.scrollTop - wanted) >= 1) host.scrollTop = wanted;
    this.scrollTop = host.scrollTop;
  }

  /** The place on the screen that a frame's tooltip and menu point at. */
  private anchor(box: Box): [number, number] {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [left + box.x + Math.min(box.width / 2, 200), top + rowTop(this.viewport, box.branch.depth) + ROW_HEIGHT / 2];
  }

  private choose(branch: Branch): void {
    const edge = branch.depth * ROW_HEIGHT;
    this.chosen = branch;
    this.offset = Math.min(Math.max(this.offset, edge + 4 * ROW_HEIGHT - this.host.clientHeight), edge - ROW_HEIGHT);
    this.draw();
    const box = this.layout?.boxOf(branch);
    if (box) showTooltip(describeFrame(this.store.scene, branch), ...this.anchor(box));
  }

  private press(event: KeyboardEvent): void {
    const { layout, store } = this;
    if (!layout || event.altKey || event.ctrlKey || event.metaKey) return;
    const box = (this.chosen && layout.boxOf(this.chosen)) ?? layout.row(layout.focus.depth)[0];
    const { branch } = box;
    const row = layout.row(branch.depth);
    const go = (to: Branch | undefined) => (): void => this.choose(to ?? branch);
    const outward = go(branch.heaviestFirst().find((child) => layout.boxOf(child)));
    const menu = (): void => openFrameMenu(store, branch, ...this.anchor(box));
    const actions: Record<string, (() => void) | undefined> = {
      ArrowUp: store.state.icicle ? go(branch.parent) : outward,
      ArrowDown: store.state.icicle ? outward : go(branch.parent),
      ArrowLeft: go(row[row.indexOf(box) - 1]?.branch),
      ArrowRight: go(row[row.indexOf(box) + 1]?.branch),
      Enter: () => this.zoom(branch),
      c: () => copyStack(branch),
      m: menu,
      ContextMenu: menu,
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
