// Tables of functions: all of them, or the callers and the callees of one.

import { changeOf, describeAmount, formatSides, growthOf, isNoise } from "./amounts.js";
import { appendElement, byId, element } from "./dom.js";
import { SHADES } from "./profile.js";
import { formatCount, formatShare } from "./text.js";

/** @import {Amount, FunctionRow, Profile, Slice} from "./profile.js" */
/** @typedef {"self" | "total"} Measure */
/**
 * @typedef {object} TableActions
 * @property {(label: number) => void} choose
 * @property {(label: number) => void} [inspect]
 * @property {(order: string) => void} [sort]
 */

const ROWS_AT_A_TIME = 200;

export class FunctionTable {
  /**
   * @param {string} id Of the element that it fills.
   * @param {Profile} profile
   * @param {Measure[]} columns
   * @param {string} title Of the column of names.
   * @param {TableActions} actions
   */
  constructor(id, profile, columns, title, actions) {
    this.profile = profile;
    this.columns = columns;
    this.actions = actions;
    /** @type {FunctionRow[]} */
    this.rows = [];
    this.whole = 0;
    this.largest = { self: 1, total: 1 };
    const table = appendElement(byId(id), "table");
    const headings = appendElement(appendElement(table, "thead"), "tr");
    const { comparison } = profile.data;
    /** @type {Map<string, HTMLElement>} */
    this.headings = new Map();
    for (const order of [...columns, "name"]) {
      const cell = appendElement(headings, "th");
      if (order !== "name") cell.setAttribute("colspan", comparison ? "3" : "2");
      const measure = `${order === "self" ? "Self" : "Total"}${comparison ? ": before, after, change" : ""}`;
      const heading = appendElement(cell, actions.sort ? "button" : "span", "", order === "name" ? title : measure);
      heading.dataset.order = order;
      heading.addEventListener("click", () => actions.sort?.(order));
      this.headings.set(order, cell);
    }
    appendElement(headings, "th", "where", "Where");
    if (actions.inspect) appendElement(headings, "th");
    this.body = appendElement(table, "tbody");
    this.more = appendElement(byId(id), "button", "more");
    this.more.addEventListener("click", () => this.showMore());
  }

  /**
   * What a column is sorted by.
   * @param {Amount} amount
   */
  rank(amount) {
    const { comparison } = this.profile.data;
    return comparison ? Math.abs(changeOf(comparison, amount)) : amount.weight;
  }

  /**
   * @param {FunctionRow[]} rows
   * @param {number} whole What the shares are of.
   * @param {string} order
   */
  show(rows, whole, order) {
    const { strings } = this.profile.data;
    /** @type {(a: FunctionRow, b: FunctionRow, measure: Measure) => number} */
    const compare = (a, b, measure) => this.rank(b[measure]) - this.rank(a[measure]);
    /** @type {Record<string, (a: FunctionRow, b: FunctionRow) => number>} */
    const comparisons = {
      self: (a, b) => compare(a, b, "self") || compare(a, b, "total"),
      total: (a, b) => compare(a, b, "total") || compare(a, b, "self"),
      name: (a, b) => (strings[a.label] < strings[b.label] ? -1 : 1),
    };
    this.rows = rows.sort(comparisons[order]);
    this.whole = whole;
    this.largest = { self: rows.reduce((largest, row) => Math.max(largest, row.self.weight), 1), total: whole };
    for (const [key, cell] of this.headings) {
      const direction = key === "name" ? "ascending" : "descending";
      if (key === order && this.actions.sort) cell.setAttribute("aria-sort", direction);
      else cell.removeAttribute("aria-sort");
    }
    this.body.replaceChildren();
    this.showMore();
  }

  showMore() {
    const shown = this.body.childElementCount;
    this.body.append(...this.rows.slice(shown, shown + ROWS_AT_A_TIME).map((row) => this.createRow(row)));
    const left = this.rows.length - this.body.childElementCount;
    this.more.hidden = !left;
    this.more.textContent = `Show more (${formatCount(left)} left)`;
  }

  /**
   * @param {HTMLElement} line
   * @param {Amount} amount
   * @param {number} largest
   */
  addFigures(line, amount, largest) {
    const { comparison } = this.profile.data;
    if (comparison) {
      const [before, after, change] = formatSides(comparison, amount);
      const trend = ["less", "same", "more"][Math.sign(growthOf(comparison, amount)) + 1];
      for (const text of [before, after]) appendElement(line, "td", "count", text);
      appendElement(line, "td", `change ${trend}`, isNoise(comparison, amount) ? `~ ${change}` : change);
    } else {
      appendElement(line, "td", "count", formatCount(amount.weight));
      const share = appendElement(line, "td", "share", formatShare(amount.weight, this.whole));
      share.style.setProperty("--share", `${(100 * amount.weight) / largest}%`);
    }
  }

  /** @param {FunctionRow} row */
  createRow(row) {
    const { profile, actions } = this;
    const line = element("tr");
    for (const measure of this.columns) this.addFigures(line, row[measure], this.largest[measure]);
    const isFunction = row.label < profile.labelCount;
    const text = profile.data.strings[row.label];
    const name = appendElement(appendElement(line, "td", "name"), isFunction ? "button" : "span", "", text);
    name.style.setProperty("--swatch", `var(--${SHADES[row.shade]})`);
    name.title = text;
    const place = isFunction ? profile.placeOf(row.label) : "thread";
    appendElement(line, "td", "where", place).title = place;
    if (isFunction) name.addEventListener("click", () => actions.choose(row.label));
    if (isFunction && actions.inspect) {
      const button = appendElement(appendElement(line, "td", "action"), "button", "", "Callers");
      button.addEventListener("click", () => actions.inspect?.(row.label));
    }
    return line;
  }
}

/**
 * Fills a heading with one function's name and figures.
 * @param {string} id
 * @param {Slice} slice
 * @param {FunctionRow} row
 */
export function showSubject(id, slice, row) {
  const { data } = slice.profile;
  const [self, total] = [row.self, row.total].map((amount) => describeAmount(data, amount, slice.weight));
  const facts = [`Total ${total}`, `Self ${self}`, slice.profile.placeOf(row.label)];
  byId(id).replaceChildren(element("h2", data.strings[row.label]), element("p", facts.filter(Boolean).join("  ·  ")));
}
