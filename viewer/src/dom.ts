/** Text reaches the page only as text nodes, never as markup. */
import { FRAME_TYPES } from "./frame-types";

export function byId<T extends HTMLElement>(id: string, kind: new () => T): T {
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

/** A list item that begins with the colour of a frame type. */
export function typeItem(type: number, text: string): HTMLElement {
  const swatch = element("span");
  swatch.className = "swatch";
  swatch.style.background = `var(--${FRAME_TYPES[type].key})`;
  return element("li", swatch, text);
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
