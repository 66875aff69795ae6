/** The one pop-up menu. */
import { button, element, having, part } from "../dom";
import { hideTooltip, placeNear } from "./tooltip";

export type Item = [label: string, act: () => void];

/** A line of the menu: one item, or a subject and what can be done with it. */
export type Line = Item | { subject: string; items: Item[] };

export function openMenu(lines: Line[], x: number, y: number): void {
  const menu = part("menu");
  const opener = document.activeElement;
  const close = (): void => {
    menu.hidden = true;
    if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
  };
  const item = ([label, act]: Item): HTMLElement =>
    having(button("", () => [close(), act()], label), { role: "menuitem" });
  const line = (given: Line): HTMLElement =>
    Array.isArray(given)
      ? item(given)
      : having(element("div", element("span", given.subject), ...given.items.map(item)), { role: "group", "aria-label": given.subject });
  menu.replaceChildren(...lines.map(line));
  const items = [...menu.querySelectorAll("button")];
  menu.onkeydown = (event): void => {
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, Escape: 0, Tab: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    if (step) items[(items.indexOf(document.activeElement as HTMLButtonElement) + step + items.length) % items.length].focus();
    else close();
  };
  document.onpointerdown = (event): void => {
    if (!menu.contains(event.target as Node)) menu.hidden = true;
  };
  hideTooltip();
  placeNear(menu, x, y, 2);
  items[0].focus();
}

export function openMenuBelow(opener: HTMLElement, lines: Line[]): void {
  const { left, bottom } = opener.getBoundingClientRect();
  openMenu(lines, left, bottom);
}
