/** A table that keeps only the rows in sight in the page. */
import { button, element, having, type Content } from "../dom";
import { formatShare } from "../format";

const ROW_HEIGHT = 24;
const SPARE_ROWS = 4;

export interface Column<Row> {
  title: string;
  /** Its classes in style.css. */
  kind: string;
  cell(row: Row): Content;
  /** Makes the title a button. */
  sort?: { order: "ascending" | "descending" | "none"; choose(): void };
}

export interface Behaviour<Row> {
  choose?(row: Row, event: MouseEvent | KeyboardEvent): void;
  menu?(row: Row, x: number, y: number): void;
  /** For other keys than up and down. Says whether it knows this one. */
  press?(row: Row, event: KeyboardEvent): boolean;
  attributes?(row: Row): Record<string, string | number | boolean>;
  /** Learns which rows are about to be made. */
  prepare?(rows: Row[]): void;
}

/** A percentage over a bar. */
export function shareCell(part: number, whole: number): HTMLElement {
  const cell = element("span.bar", formatShare(part, whole));
  cell.style.setProperty("--share", `${(100 * part) / whole}%`);
  return cell;
}

export class Table<Row> {
  chosen: Row | undefined;
  private rows: Row[] = [];
  private columns: Column<Row>[] = [];
  private readonly head = having(element("div.head"), { role: "row" });
  private readonly body = having(element("div.rows"), { role: "rowgroup" });

  constructor(
    private readonly host: HTMLElement,
    private readonly behaviour: Behaviour<Row>,
  ) {
    host.append(this.head, this.body);
    host.addEventListener("scroll", () => this.draw());
    host.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.draw()).observe(host);
  }

  show(columns: Column<Row>[], rows: Row[]): void {
    [this.columns, this.rows] = [columns, rows];
    const title = ({ title, kind, sort }: Column<Row>): HTMLElement =>
      having(element(`div.${kind}`, sort ? button("", () => sort.choose(), title) : title), {
        role: "columnheader",
        "aria-sort": sort?.order ?? "none",
      });
    this.head.replaceChildren(...columns.map(title));
    this.body.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  /** Chooses a row and scrolls it into sight. */
  reveal(row: Row | undefined): void {
    const { host } = this;
    const top = Math.max(0, this.rows.indexOf(row as Row)) * ROW_HEIGHT;
    this.chosen = row;
    host.scrollTop = Math.min(Math.max(host.scrollTop, top + 3 * ROW_HEIGHT - host.clientHeight), top);
    this.draw();
  }

  private draw(): void {
    const first = Math.max(0, Math.floor(this.host.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const seen = this.rows.slice(first, first + Math.ceil(this.host.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    this.behaviour.prepare?.(seen);
    this.body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.body.replaceChildren(...seen.map((row) => this.line(row)));
  }

  private line(row: Row): HTMLElement {
    const { behaviour } = this;
    const cells = this.columns.map((column) => having(element(`div.${column.kind}`, column.cell(row)), { role: "gridcell" }));
    const line = having(element("div", ...cells), { role: "row", "aria-selected": row === this.chosen, ...behaviour.attributes?.(row) });
    line.addEventListener("click", (event) => {
      this.chosen = row;
      behaviour.choose?.(row, event);
      this.draw();
    });
    line.addEventListener("contextmenu", (event) => {
      if (behaviour.menu) event.preventDefault();
      behaviour.menu?.(row, event.clientX, event.clientY);
    });
    return line;
  }

  private press(event: KeyboardEvent): void {
    if (event.target !== this.host || !this.rows.length) return;
    const index = Math.max(0, this.rows.indexOf(this.chosen as Row));
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) this.reveal(this.rows[index + step] ?? this.rows[index]);
    if (step || event.key === "Enter") this.behaviour.choose?.(this.chosen ?? this.rows[index], event);
    else if (!this.behaviour.press?.(this.rows[index], event)) return;
    event.preventDefault();
  }
}
