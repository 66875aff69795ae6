import { part, type Content } from "../dom";

const GAP = 14;
const MARGIN = 8;

/** Beside a point of the window, on whichever side has room. */
export function placeNear(popup: HTMLElement, x: number, y: number, gap: number): void {
  popup.hidden = false;
  popup.style.left = "0";
  const { offsetWidth: width, offsetHeight: height } = popup;
  popup.style.left = `${Math.max(MARGIN, Math.min(x + gap, innerWidth - width - MARGIN))}px`;
  popup.style.top = `${Math.max(MARGIN, y + gap + height > innerHeight - MARGIN ? y - gap - height : y + gap)}px`;
}

export function showTooltip(content: Content[], x: number, y: number): void {
  if (!part("menu").hidden) return;
  part("tooltip").replaceChildren(...content);
  placeNear(part("tooltip"), x, y, GAP);
}

export function hideTooltip(): void {
  part("tooltip").hidden = true;
}

let toastTimer = 0;

/** Says for a moment what was done. */
export function toast(text: string): void {
  Object.assign(part("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (part("toast").hidden = true), 4000);
}
