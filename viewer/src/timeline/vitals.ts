/** What the timeline shows beside samples: pauses, the heap and the processors' load. */
import type { Colours } from "../canvas";
import type { Recording } from "../data/recording";
import { formatOffset, formatShare, formatWeight } from "../format";
import { axisMarks } from "./bins";

/** In the order of `enum pause_kind`. */
export const PAUSE_KINDS = [
  { key: "gc", label: "GC pause" },
  { key: "safepoint", label: "Safepoint" },
];

/** Of `enum reading_kind`. */
const [HEAP_BEFORE_GC, HEAP_AFTER_GC, JVM_CPU, MACHINE_CPU] = [0, 1, 3, 4];
const MARK_SPACING = 90;

/** The latest of each kind, as labels and texts. */
export function readingsAt({ readings }: Recording, time: number): [string, string][] {
  const latest = new Map<number, number>();
  for (const reading of readings) if (reading.time <= time) latest.set(reading.kind, reading.value);
  const row = (kind: number, label: string, format: (value: number) => string): [string, string][] => {
    const value = latest.get(kind);
    return value === undefined ? [] : [[label, format(value)]];
  };
  const load = (value: number): string => formatShare(value, 1e6, 0);
  return [
    ...row(HEAP_AFTER_GC, "Heap after the last GC", (value) => formatWeight(value, "bytes")),
    ...row(JVM_CPU, "The JVM's share of the processors", load),
    ...row(MACHINE_CPU, "The machine's load", load),
  ];
}

/** Paints along a horizontal axis of time. */
export class Lanes {
  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly colours: Colours,
    private readonly recording: Recording,
    /** The times at the canvas's left and right edges. */
    private readonly span: [number, number],
    private readonly width: number,
  ) {}

  x(time: number): number {
    return ((time - this.span[0]) / (this.span[1] - this.span[0])) * this.width;
  }

  axis(top: number): void {
    const { context, colours } = this;
    const [from, to] = this.span;
    for (const time of axisMarks(Math.max(from, 0), to, ((to - from) / this.width) * MARK_SPACING)) {
      context.fillStyle = colours("line");
      context.fillRect(Math.round(this.x(time)), top, 1, 11);
      context.fillStyle = colours("muted");
      if (this.x(time) < this.width - 36) context.fillText(formatOffset(time), this.x(time) + 4, top + 10);
    }
  }

  /** A collection's pause lies within a safepoint's, so it is painted over it. */
  pauses(top: number, height: number): void {
    for (let kind = PAUSE_KINDS.length; kind--; ) {
      this.context.fillStyle = this.colours(PAUSE_KINDS[kind].key);
      for (const { start, duration } of this.recording.pauses.filter((pause) => pause.kind === kind)) {
        this.context.fillRect(this.x(start), top, Math.max(1, this.x(start + duration) - this.x(start)), height);
      }
    }
  }

  /** The heap's use before and after each collection. Gives its most. */
  heap(top: number, height: number): number {
    const { context } = this;
    const readings = this.recording.readings.filter(({ kind }) => kind === HEAP_BEFORE_GC || kind === HEAP_AFTER_GC);
    const most = readings.reduce((greatest, { value }) => Math.max(greatest, value), 0);
    context.beginPath();
    for (const { time, value } of readings) context.lineTo(this.x(time), top + height * (1 - value / most));
    context.strokeStyle = this.colours("gc");
    context.stroke();
    return most;
  }
}

export function hasHeap({ readings }: Recording): boolean {
  return readings.some(({ kind }) => kind === HEAP_AFTER_GC);
}
