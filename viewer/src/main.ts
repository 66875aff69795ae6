import { CallTree } from "./call-tree";
import { part } from "./dom";
import { FlameGraph } from "./flame-graph";
import { showHeader, showInsteadOfGraph, showLegend } from "./header";
import { parsePayload } from "./payload";
import { Toolbar } from "./toolbar";
import { Tooltip } from "./tooltip";
import { decodeTree } from "./tree";

function open(): void {
  const payload = parsePayload(part("profile").textContent ?? "");
  const tree = decodeTree(payload);
  showHeader(payload, tree);
  if (payload.empty) {
    showInsteadOfGraph("No samples to show", payload.empty);
    return;
  }
  showLegend(tree);
  const graph = new FlameGraph(tree, new Tooltip(tree, payload), payload.icicle);
  new Toolbar(graph, new CallTree(tree, payload), tree, payload);
}

addEventListener("DOMContentLoaded", () => {
  try {
    open();
  } catch (error) {
    showInsteadOfGraph("This page cannot be shown", error instanceof Error ? error.message : String(error));
  }
});
