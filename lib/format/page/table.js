// The table of functions.

import { byId, element } from "./dom.js";
import { SHADES } from "./profile.js";
import { formatCount, formatShare } from "./text.js";

/** @import {FunctionRow, Slice} from "./profile.js" */

const ROWS_AT_A_TIME = 200;

export class FunctionTable {
  /**
   * @param {Slice} slice
   * @param {(name: string) => void} onChoose
   */
  constructor(slice, onChoose) {
    this.slice = slice;
    this.onChoose = onChoose;
    this.order = "self";
    this.largestSelf = 1;
    /** @type {FunctionRow[]} */
    this.rows = [];
    this.body = /** @type {HTMLElement} */ (byId("table").querySelector("tbody"));
    this.headings = [...byId("table").querySelectorAll("button")].filter((button) => button.dataset.order);
    for (const heading of this.headings) {
      heading.addEventListener("click", () => this.sort(heading.dataset.order ?? "self"));
    }
    byId("more").addEventListener("click", () => this.showMore());
  }

  /**
   * @param {Slice} slice
   * @param {Uint8Array | null} marks
   */
  show(slice, marks) {
    this.slice = slice;
    this.rows = slice.functions().filter((row) => !marks || marks[row.label]);
    this.largestSelf = this.rows.reduce((largest, row) => Math.max(largest, row.self), 1);
    this.sort(this.order);
  }

  /** @param {string} order */
  sort(order) {
    const { strings } = this.slice.profile.data;
    /** @type {Record<string, (a: FunctionRow, b: FunctionRow) => number>} */
    const comparisons = {
      self: (a, b) => b.self - a.self || b.total - a.total,
      total: (a, b) => b.total - a.total || b.self - a.self,
      name: (a, b) => (strings[a.label] < strings[b.label] ? -1 : 1),
    };
    this.order = order;
    this.rows.sort(comparisons[order]);
    for (const heading of this.headings) {
      const direction = order === "name" ? "ascending" : "descending";
      if (heading.dataset.order === order) heading.parentElement?.setAttribute("aria-sort", direction);
      else heading.parentElement?.removeAttribute("aria-sort");
    }
    this.body.replaceChildren();
    this.showMore();
  }

  showMore() {
    const shown = this.body.childElementCount;
    this.body.append(...this.rows.slice(shown, shown + ROWS_AT_A_TIME).map((row) => this.createRow(row)));
    const left = this.rows.length - this.body.childElementCount;
    byId("more").hidden = !left;
    byId("more").textContent = `Show more (${formatCount(left)} left)`;
  }

  /** @param {FunctionRow} row */
  createRow(row) {
    const { strings, places } = this.slice.profile.data;
    const line = element("tr");
    /** @type {(kind: string, text: string, styles?: Record<string, string>) => HTMLElement} */
    const addCell = (kind, text, styles) =>
      line.appendChild(Object.assign(element("td", text, styles), { className: kind }));
    for (const [weight, largest] of [[row.self, this.largestSelf], [row.total, this.slice.weight]]) {
      addCell("count", formatCount(weight));
      addCell("share", formatShare(weight, this.slice.weight), { "--share": `${(100 * weight) / largest}%` });
    }
    const name = element("button", strings[row.label], { "--swatch": `var(--${SHADES[row.shade]})` });
    name.title = strings[row.label];
    name.addEventListener("click", () => this.onChoose(strings[row.label]));
    addCell("name", "").append(name);
    addCell("where", strings[places[row.label]]).title = strings[places[row.label]];
    return line;
  }
}
