/** What every canvas of the page needs. */

export type Colours = (key: string) => string;

/** As of the last `prepare`. Asking the browser for each frame would be most of a drawing's time. */
let density = 1;

/** Those of palette.css, in the present theme. */
export function readColours(): Colours {
  const style = getComputedStyle(document.documentElement);
  const known: Record<string, string | undefined> = {};
  return (key) => (known[key] ??= style.getPropertyValue(`--${key}`).trim());
}

/** Clears it and gives it one of its pixels for each of the screen's. Lengths are then CSS pixels. */
export function prepare(canvas: HTMLCanvasElement, width: number, height: number, fontSize: number): CanvasRenderingContext2D {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("This browser cannot draw on a canvas.");
  density = devicePixelRatio;
  canvas.width = Math.floor(width * density);
  canvas.height = Math.floor(height * density);
  canvas.style.width = `${canvas.width / density}px`;
  canvas.style.height = `${canvas.height / density}px`;
  context.scale(density, density);
  context.font = `${fontSize}px ${getComputedStyle(document.body).fontFamily}`;
  return context;
}

/** To a whole pixel of the screen. */
export function snap(length: number): number {
  return Math.round(length * density) / density;
}

/** The length of one of the screen's pixels. */
export function screenPixel(): number {
  return 1 / density;
}
