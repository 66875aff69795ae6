/** What every canvas of the page needs. */

export type Colours = (key: string) => string;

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
  canvas.width = Math.floor(width * devicePixelRatio);
  canvas.height = Math.floor(height * devicePixelRatio);
  canvas.style.width = `${canvas.width / devicePixelRatio}px`;
  canvas.style.height = `${canvas.height / devicePixelRatio}px`;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `${fontSize}px ${getComputedStyle(document.body).fontFamily}`;
  return context;
}

/** To a whole pixel of the screen. */
export function snap(length: number): number {
  return Math.round(length * devicePixelRatio) / devicePixelRatio;
}
