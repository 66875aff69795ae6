/** In the order of `enum frame_type`, then `FRAME_MARKER`. `key` names the colour in palette.css. */
export const FRAME_TYPES = [
  { key: "interpreted", label: "Interpreted", rank: 3 },
  { key: "compiled", label: "Java compiled", rank: 0 },
  { key: "inlined", label: "Inlined", rank: 1 },
  { key: "native", label: "Native", rank: 5 },
  { key: "cpp", label: "JVM and C++", rank: 4 },
  { key: "kernel", label: "Kernel", rank: 6 },
  { key: "c1", label: "C1 compiled", rank: 2 },
  { key: "marker", label: "Thread or marker", rank: 7 },
] as const;

export const MARKER = 7;
