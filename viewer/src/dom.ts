/** Text reaches the page only as text nodes, never as markup. */
import { splitPackage } from "./data/names";

export type Content = Node | string;

export function byId<T extends Element>(id: string, kind: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The file is incomplete: it has no "${id}".`);
  return found;
}

export function part(id: string): HTMLElement {
  return byId(id, HTMLElement);
}

/** `kind` is a tag and its classes: "span.muted". */
export function element(kind: string, ...children: Content[]): HTMLElement {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

export function having<T extends Element>(made: T, attributes: Record<string, string | number | boolean>): T {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}

export function button(kind: string, act: () => void, ...children: Content[]): HTMLElement {
  const made = element(kind ? `button.${kind}` : "button", ...children);
  made.addEventListener("click", act);
  return made;
}

/** `key` names a colour of palette.css. */
export function swatch(key: string): HTMLElement {
  const made = element("span.swatch");
  made.style.background = `var(--${key})`;
  return made;
}

/** With its package in a quieter colour. */
export function frameName(name: string): HTMLElement {
  const [prefix, member] = splitPackage(name);
  return element("span.name", prefix, element("b", member));
}

export function setPressed(toggle: Element, pressed: boolean): void {
  toggle.setAttribute("aria-pressed", String(pressed));
}

/** Replaces the children, and keeps the keyboard's focus on the control that is in the same place. */
export function refill(host: HTMLElement, children: Content[]): void {
  const controls = (): HTMLElement[] => [...host.querySelectorAll<HTMLElement>("button, input")];
  const focused = controls().indexOf(document.activeElement as HTMLElement);
  host.replaceChildren(...children);
  controls()[focused]?.focus({ preventScroll: true });
}

export function asksForSearch(event: KeyboardEvent): boolean {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type === "search";
  return (event.key === "f" && (event.ctrlKey || event.metaKey)) || (event.key === "/" && !isTyping);
}
