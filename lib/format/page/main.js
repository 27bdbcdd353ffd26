// Ties the page's parts to its controls.

import { byId, element } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { ACTIVITY_COLOURS, Profile, SHADES, Slice } from "./profile.js";
import { FunctionTable } from "./table.js";
import { formatSamples, formatShare } from "./text.js";
import { Timeline } from "./timeline.js";
import { BoxTree } from "./tree.js";

const VIEWS = ["flame", "inverted", "table"];

/**
 * @param {string} id
 * @param {string} text Empty to hide it.
 */
function setChip(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

/**
 * @param {string} tag
 * @param {string} text
 * @param {string} colour
 */
function swatch(tag, text, colour) {
  return element(tag, text, { "--swatch": `var(--${colour})` });
}

class Page {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.view = "flame";
    this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
    this.grouping = /** @type {HTMLSelectElement} */ (byId("grouping"));
    this.help = /** @type {HTMLDialogElement} */ (byId("help"));
    /** @type {Uint8Array | null} */
    this.marks = null;
    this.slice = new Slice(profile, null, -1);
    this.timeline = new Timeline(profile, () => this.applySelection());
    this.flame = new FlameGraph(new BoxTree(this.slice, false, this.grouping.value), () => this.showZoom());
    this.table = new FunctionTable(this.slice, (name) => {
      this.setView("flame");
      this.setQuery(`"${name}"`);
    });
  }

  start() {
    const dark = matchMedia("(prefers-color-scheme: dark)");
    dark.addEventListener("change", () => this.setDark(dark.matches));
    this.setDark(dark.matches);
    this.showHeading();
    this.listen();
    this.showSplit();
    this.setView("flame");
  }

  showHeading() {
    const { title, facts, started } = this.profile.data;
    const date = started ? [new Date(started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })] : [];
    document.title = `${title} – unspool`;
    byId("title").textContent = byId("title").title = title;
    byId("facts").textContent = [...facts, ...date].filter(Boolean).join("  ·  ");
    const shades = SHADES.filter((name, shade) => name !== "other" && this.profile.shade.includes(shade));
    byId("shade-legend").replaceChildren(...shades.map((name) => swatch("li", name, name)));
  }

  listen() {
    const { timeline, flame } = this;
    /** @type {Record<string, () => void>} */
    const clicks = {
      "theme": () => this.toggleTheme(),
      "show-help": () => this.help.showModal(),
      "thread-chip": () => timeline.select(timeline.range, -1),
      "range-chip": () => timeline.select(null, timeline.thread),
      "zoom-chip": () => flame.zoomTo(flame.tree.root),
    };
    for (const view of VIEWS) clicks[`view-${view}`] = () => this.setView(view);
    for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
    this.searchBox.addEventListener("input", () => this.setQuery(this.searchBox.value));
    this.grouping.addEventListener("change", () => this.showView());
    document.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && !this.help.open && this.press(event)) {
        event.preventDefault();
      }
    });
  }

  /**
   * Returns whether the key was used.
   * @param {KeyboardEvent} event
   */
  press({ key, target, shiftKey }) {
    if (target === this.searchBox) {
      if (key === "Escape") this.setQuery("");
      if (key !== "Escape" && key !== "Enter") return false;
      this.focusView();
      return true;
    }
    if (target === byId("lanes") && this.timeline.press(key, shiftKey)) return true;
    const isOnGraph = this.view !== "table" && (target === byId("flame") || target === document.body);
    if (isOnGraph && this.flame.press(key)) return true;
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      "/": () => {
        this.searchBox.focus();
        this.searchBox.select();
      },
      "?": () => this.help.showModal(),
      "t": () => this.toggleTheme(),
      "Escape": () => this.stepBack(),
    };
    VIEWS.forEach((view, index) => (actions[index + 1] = () => this.setView(view)));
    actions[key]?.();
    return key in actions;
  }

  stepBack() {
    if (this.view !== "table" && this.flame.focus.parent) this.flame.zoomTo(this.flame.tree.root);
    else if (this.marks) this.setQuery("");
    else this.timeline.select(null, -1);
  }

  /** @param {boolean} isDark */
  setDark(isDark) {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    this.flame.sheet.redraw();
    this.timeline.sheet.redraw();
  }

  toggleTheme() {
    this.setDark(document.documentElement.dataset.theme !== "dark");
  }

  /** @param {string} view */
  setView(view) {
    this.view = view;
    for (const name of VIEWS) byId(`view-${name}`).setAttribute("aria-pressed", String(name === view));
    byId("flame").hidden = this.grouping.hidden = view === "table";
    byId("table").hidden = view !== "table";
    this.showView();
    this.focusView();
  }

  focusView() {
    byId(this.view === "table" ? "table" : "flame").focus({ preventScroll: true });
  }

  showView() {
    byId("empty").hidden = this.slice.weight > 0;
    if (this.view === "table") {
      this.table.show(this.slice, this.marks);
      byId("status").textContent = `${formatSamples(this.slice.weight)}  ·  Click a name to find it in the flame graph`;
      this.showZoom();
    } else {
      this.flame.setTree(new BoxTree(this.slice, this.view === "inverted", this.grouping.value));
    }
  }

  showZoom() {
    const { focus } = this.flame;
    setChip("zoom-chip", focus.parent && this.view !== "table" ? this.profile.data.strings[focus.label] : "");
  }

  /** @param {string} query */
  setQuery(query) {
    if (this.searchBox.value !== query) this.searchBox.value = query;
    this.marks = query ? this.profile.search(query) : null;
    this.flame.setMarks(this.marks);
    if (this.view === "table") this.showView();
    this.showMatched();
  }

  showMatched() {
    const weight = this.marks ? this.slice.matchedWeight(this.marks) : 0;
    const text = weight ? `${formatShare(weight, this.slice.weight)} matched (${formatSamples(weight)})` : "No match";
    byId("matched").textContent = this.marks ? text : "";
  }

  showSplit() {
    const { activities, mono } = this.profile.data;
    const { byActivity, weight } = this.slice;
    const present = activities.map((_, activity) => activity).filter((activity) => byActivity[activity]);
    byId("split").hidden = !mono;
    byId("split-bar").replaceChildren(
      ...present.map((activity) => {
        const part = swatch("span", "", ACTIVITY_COLOURS[activity]);
        part.style.flex = String((100 * byActivity[activity]) / weight);
        return part;
      }),
    );
    const items = present.map((activity) => {
      const text = `${formatShare(byActivity[activity], weight)} ${activities[activity]}`;
      return swatch("li", text, ACTIVITY_COLOURS[activity]);
    });
    // The line keeps its height, or the timeline would jump under a drag.
    byId("split-legend").replaceChildren(...(items.length ? items : [element("li", "no samples")]));
  }

  applySelection() {
    const { range, thread } = this.timeline;
    const { strings, threads } = this.profile.data;
    this.slice = new Slice(this.profile, range, thread);
    setChip("thread-chip", thread < 0 ? "" : strings[threads[thread].name]);
    setChip("range-chip", range ? `${(range.from / 1e6).toFixed(3)} – ${(range.to / 1e6).toFixed(3)} s` : "");
    this.showSplit();
    this.showMatched();
    this.showView();
  }
}

new Page(new Profile(JSON.parse(byId("profile").textContent ?? ""))).start();
