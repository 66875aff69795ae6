/** Text reaches the page only as text nodes, never as markup. */
import type { Paint } from "./paint";

export function byId<T extends Element>(id: string, kind: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The file is incomplete: it has no "${id}".`);
  return found;
}

export function part(id: string): HTMLElement {
  return byId(id, HTMLElement);
}

export function element(tag: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export function swatch(paint: Paint): HTMLElement {
  const made = element("span");
  made.className = "swatch";
  made.style.background = `var(--${paint.key})`;
  return made;
}

export function asksForSearch(event: KeyboardEvent, box: HTMLInputElement): boolean {
  return (event.key === "f" && (event.ctrlKey || event.metaKey)) || (event.key === "/" && event.target !== box);
}

export function isPressed(button: HTMLElement): boolean {
  return button.getAttribute("aria-pressed") === "true";
}

export function makeToggle(button: HTMLElement, pressed: boolean, changed: (pressed: boolean) => void): void {
  button.setAttribute("aria-pressed", String(pressed));
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", String(!isPressed(button)));
    changed(isPressed(button));
  });
}
