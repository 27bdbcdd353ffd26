// All that says what is shown. It is kept in the address, so that a view can be sent, reloaded and undone.

/** @import {ProfileData, TimeRange} from "./profile.js" */

/**
 * @typedef {object} State
 * @property {string} view
 * @property {number[]} zoom Labels, from the root down. A selection that lacks them shows as many as it has.
 * @property {string} search
 * @property {TimeRange | null} range The samples shown.
 * @property {TimeRange | null} span What the timeline shows.
 * @property {number} thread -1 for all.
 * @property {string} grouping
 * @property {number} subject The label of the function whose callers or source are shown; -1 for the hottest.
 * @property {string} order Of the table of functions.
 * @property {string} focus
 * @property {string} hide
 * @property {string} only
 * @property {string} names
 */

export const VIEWS = ["flame", "inverted", "table", "calls", "source", "stalls", "locks"];
// Keeps the address within what browsers take.
const DEEPEST_KEPT_ZOOM = 5000;

/**
 * What is missing or makes no sense gets its default.
 * @param {ProfileData} data
 * @param {string} hash
 * @returns {State}
 */
export function parseState(data, hash) {
  const fields = new URLSearchParams(hash.slice(1));
  /** @type {(key: string, words: string[]) => string} */
  const choice = (key, words) => words.find((word) => word === fields.get(key)) ?? words[0];
  /** @type {(key: string, count: number) => number} */
  const index = (key, count) => {
    const value = Number(fields.get(key) || -1);
    return Number.isInteger(value) && value >= 0 && value < count ? value : -1;
  };
  /** @param {string} key */
  const range = (key) => {
    const [start, end] = (fields.get(key) ?? "").split("-").map((seconds) => Math.round(Number(seconds) * 1e6));
    const [from, to] = [Math.max(start, data.from), Math.min(end, data.to)];
    return data.timed && from < to ? { from, to } : null;
  };
  return {
    view: choice("view", VIEWS),
    zoom: (fields.get("zoom") ?? "").split(".").filter(Boolean).map((label) => parseInt(label, 36)),
    search: fields.get("search") ?? "",
    range: range("range"),
    span: range("span"),
    thread: index("thread", data.threads.length),
    grouping: choice("grouping", [data.grouping, "name", "pool", "apart", "process", "merged"]),
    subject: index("subject", data.functions.length / 4),
    order: choice("order", ["self", "total", "name"]),
    focus: fields.get("focus") ?? "",
    hide: fields.get("hide") ?? "",
    only: choice("only", ["", "managed", "mine"]),
    names: choice("names", ["", "short"]),
  };
}

/**
 * Leaves out what has its default.
 * @param {ProfileData} data
 * @param {State} state
 */
export function formatState(data, state) {
  /** @param {State[keyof State]} value */
  const format = (value) => {
    if (Array.isArray(value)) return value.slice(0, DEEPEST_KEPT_ZOOM).map((label) => label.toString(36)).join(".");
    if (typeof value !== "object") return String(value);
    return value ? [value.from, value.to].map((time) => Math.round(time) / 1e6).join("-") : "";
  };
  const defaults = new Map(Object.entries(parseState(data, "")).map(([key, value]) => [key, format(value)]));
  const fields = Object.entries(state).map(([key, value]) => [key, format(value)]);
  return `#${new URLSearchParams(fields.filter(([key, text]) => text !== defaults.get(key)))}`;
}

/** The browser's history. All the changes of one gesture, such as typing or dragging, make one step in it. */
export class Address {
  /** @param {ProfileData} data */
  constructor(data) {
    this.data = data;
    this.gesture = "";
    this.pending = "";
    this.timer = 0;
  }

  read() {
    clearTimeout(this.timer);
    this.pending = this.gesture = "";
    return parseState(this.data, location.hash);
  }

  flush() {
    clearTimeout(this.timer);
    if (this.pending) history.replaceState(null, "", this.pending);
    this.pending = "";
  }

  endGesture() {
    this.flush();
    this.gesture = "";
  }

  /**
   * @param {State} state
   * @param {string} gesture Empty for a change that stands alone.
   */
  record(state, gesture) {
    const hash = formatState(this.data, state);
    if (gesture && gesture === this.gesture) {
      // Browsers refuse more than a few changes a second.
      if (!this.pending) this.timer = setTimeout(() => this.flush(), 300);
      this.pending = hash;
      return;
    }
    this.endGesture();
    if (hash === (location.hash || "#")) return;
    history.pushState(null, "", hash);
    this.gesture = gesture;
  }
}
