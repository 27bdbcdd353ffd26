// Ties the page's parts to its controls. A control changes the state, and `show` makes the page follow it.

import { formatWeight } from "./amounts.js";
import { byId, copyText, element, hideTooltip } from "./dom.js";
import { applyFilter, compilePattern } from "./filter.js";
import { FlameGraph } from "./flame.js";
import { showHeading, showSplit } from "./heading.js";
import { listLocks, listSource, listStalls } from "./lists.js";
import { Profile, SHADES, Slice } from "./profile.js";
import { queryFor, search, weighMatches } from "./search.js";
import { Address, VIEWS } from "./state.js";
import { FunctionTable, showSubject } from "./table.js";
import { formatShare } from "./text.js";
import { Timeline } from "./timeline.js";
import { BoxTree, pathTo } from "./tree.js";

/** @import {Box} from "./tree.js" */
/** @import {State} from "./state.js" */

/** @type {Record<string, string>} */
const PANELS = {
  flame: "flame", inverted: "flame", table: "table", calls: "calls", source: "source", stalls: "stall-list",
  locks: "lock-list",
};
/** Each is the id of a control, and the part of the state that it sets. */
const FIELDS = /** @type {const} */ (["search", "grouping", "focus", "hide", "only", "names"]);
const NO_FILTER = { focus: "", hide: "", only: "", names: "" };

/**
 * @param {string} id
 * @param {string} text Empty to hide it.
 */
function setChip(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

/** @param {string} id */
function fieldOf(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {Box} box */
function labelsTo(box) {
  return pathTo(box).slice(1).map(({ label }) => label);
}

class Page {
  /** @param {Profile} base */
  constructor(base) {
    const { data } = base;
    this.base = this.profile = base;
    this.data = data;
    this.address = new Address(data);
    this.state = this.address.read();
    this.slice = this.unfiltered = new Slice(base, null, -1);
    this.whole = this.slice.weight;
    /** @type {import("./search.js").Marks | null} */
    this.marks = null;
    /** @type {ReturnType<typeof weighMatches> | null} */
    this.matched = null;
    this.help = /** @type {HTMLDialogElement} */ (byId("help"));
    this.timeline = new Timeline(base, this.state, (changes, gesture) => this.change(changes, gesture));
    this.flame = new FlameGraph(new BoxTree(this.slice, false, ""), (box) => this.change({ zoom: labelsTo(box) }));
    /** @param {number} subject */
    const inspect = (subject) => this.change({ view: "calls", subject });
    this.table = new FunctionTable("table", base, ["self", "total"], "Function", {
      choose: (label) => this.findInGraph(label),
      inspect,
      sort: (order) => this.change({ order }),
    });
    this.callers = new FunctionTable("callers", base, ["total"], "Called by", { choose: inspect });
    this.callees = new FunctionTable("callees", base, ["total"], "Calls", { choose: inspect });
    /** @type {Record<string, unknown[]>} */
    const contents = { source: data.sources, stalls: data.stalls, locks: data.locks };
    this.views = VIEWS.filter((view) => contents[view]?.length !== 0);
  }

  start() {
    const dark = matchMedia("(prefers-color-scheme: dark)");
    dark.addEventListener("change", () => this.setDark(dark.matches));
    this.setDark(dark.matches);
    showHeading(this.base);
    for (const view of VIEWS) byId(`view-${view}`).hidden = !this.views.includes(view);
    this.listen();
    this.show(null);
  }

  listen() {
    /** @type {Record<string, () => void>} */
    const clicks = {
      "theme": () => this.toggleTheme(),
      "show-help": () => this.help.showModal(),
      "show-filters": () => this.toggleFilters(),
      "clear-filters": () => this.change(NO_FILTER),
      "thread-chip": () => this.change({ thread: -1 }),
      "range-chip": () => this.change({ range: null }),
      "zoom-chip": () => this.change({ zoom: [] }),
      "copy-name": () => this.copy(false),
      "copy-stack": () => this.copy(true),
    };
    for (const view of VIEWS) clicks[`view-${view}`] = () => this.setView(view);
    for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
    for (const id of FIELDS) {
      const isTyped = byId(id) instanceof HTMLInputElement;
      byId(id).addEventListener(isTyped ? "input" : "change", () => {
        // Any change but a search's puts other boxes on the way to the zoomed one.
        this.change({ [id]: fieldOf(id).value, ...(id === "search" ? {} : { zoom: [] }) }, isTyped ? id : "");
      });
    }
    byId("subject").addEventListener("change", () => this.change({ subject: Number(fieldOf("subject").value) }));
    for (const type of ["focusout", "pointerup"]) addEventListener(type, () => this.address.endGesture());
    addEventListener("popstate", () => {
      const old = this.state;
      this.state = this.address.read();
      this.show(old);
    });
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
    if (target instanceof HTMLInputElement) {
      if (key === "Escape") this.change({ [target.id]: "" });
      if (key !== "Escape" && key !== "Enter") return false;
      this.focusView();
      return true;
    }
    if (target instanceof HTMLSelectElement && key !== "Escape") return false;
    if (target === byId("lanes") && this.timeline.press(key, shiftKey)) return true;
    const isOnGraph = this.showsGraph && (target === byId("flame") || target === document.body);
    if (isOnGraph && this.flame.press(key)) return true;
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      "/": () => {
        fieldOf("search").focus();
        fieldOf("search").select();
      },
      "?": () => this.help.showModal(),
      "t": () => this.toggleTheme(),
      "f": () => this.toggleFilters(),
      "c": () => this.copy(false),
      "s": () => this.copy(true),
      "+": () => this.timeline.zoomIn(),
      "-": () => this.timeline.zoomBy(2),
      "Escape": () => this.stepBack(),
    };
    for (const view of this.views) actions[VIEWS.indexOf(view) + 1] = () => this.setView(view);
    actions[key]?.();
    return key in actions;
  }

  get showsGraph() {
    return PANELS[this.state.view] === "flame";
  }

  stepBack() {
    const { zoom, search: query, range, thread } = this.state;
    if (this.showsGraph && zoom.length) this.change({ zoom: [] });
    else if (query) this.change({ search: "" });
    else this.change(range || thread >= 0 ? { range: null, thread: -1 } : { span: null });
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

  toggleFilters() {
    const bar = byId("filters");
    bar.hidden = !bar.hidden;
    byId("show-filters").setAttribute("aria-expanded", String(!bar.hidden));
    if (!bar.hidden) byId("focus").focus();
  }

  /** @param {boolean} wholeStack */
  copy(wholeStack) {
    const { selected, tree } = this.flame;
    if (!this.showsGraph || !selected.parent) return;
    const labels = wholeStack ? labelsTo(selected) : [selected.label];
    copyText((tree.inverted ? labels.reverse() : labels).map((label) => this.data.strings[label]).join("\n"));
    const button = byId(wholeStack ? "copy-stack" : "copy-name");
    button.classList.add("done");
    setTimeout(() => button.classList.remove("done"), 1000);
  }

  /** @param {string} view */
  setView(view) {
    const { selected, tree } = this.flame;
    const isAboutOne = view === "calls" || view === "source";
    const turns = PANELS[view] === "flame" && (view === "inverted") !== tree.inverted;
    const takesSelected = isAboutOne && this.showsGraph && selected.kind === "frame";
    this.change({ view, ...(turns ? { zoom: [] } : {}), ...(takesSelected ? { subject: selected.label } : {}) });
    this.focusView();
  }

  focusView() {
    byId(PANELS[this.state.view]).focus({ preventScroll: true });
  }

  /** @param {number} label */
  findInGraph(label) {
    const box = new BoxTree(this.slice, false, this.state.grouping).findHeaviest(label);
    const isThin = box.size < this.flame.readableShare * pathTo(box)[0].size;
    const labels = labelsTo(box);
    this.change({ view: "flame", search: queryFor(this.profile, label), zoom: isThin ? labels : [], subject: label });
    this.flame.reveal(this.flame.tree.follow(labels));
  }

  /**
   * @param {Partial<State>} changes
   * @param {string} gesture
   */
  change(changes, gesture = "") {
    const old = this.state;
    this.state = { ...old, ...changes };
    this.show(old);
    this.address.record(this.state, gesture);
  }

  /**
   * Works out again only what depends on the parts of the state that changed.
   * @param {State | null} old
   */
  show(old) {
    const { state, base } = this;
    if (!this.views.includes(state.view)) state.view = VIEWS[0];
    /** @param {(keyof State)[]} keys */
    const changed = (...keys) => !old || keys.some((key) => JSON.stringify(old[key]) !== JSON.stringify(state[key]));
    const newFilter = changed("focus", "hide", "only", "names");
    const newSlice = newFilter || changed("range", "thread");
    if (newFilter) this.profile = applyFilter(base, state);
    if (changed("range", "thread") && (old || state.range || state.thread >= 0)) {
      this.unfiltered = new Slice(base, state.range, state.thread);
    }
    if (this.profile === base) this.slice = this.unfiltered;
    else if (newSlice) this.slice = new Slice(this.profile, state.range, state.thread);
    if (newFilter || changed("search")) this.marks = state.search ? search(this.profile, state.search) : null;
    if (newSlice || changed("search")) this.matched = this.marks && weighMatches(this.slice, this.marks);
    if (newSlice) showSplit(this.slice);
    for (const id of new Set(Object.values(PANELS))) byId(id).hidden = id !== PANELS[state.view];
    if (this.showsGraph) this.showGraph(changed("zoom"));
    else if (newSlice || changed("view", "search", "subject", "order")) this.showList();
    this.timeline.show(state);
    this.showControls(newFilter);
    if (changed("view")) hideTooltip();
    if (changed("view") || (changed("subject") && state.view === "calls")) this.focusView();
  }

  /** @param {boolean} hasNewZoom */
  showGraph(hasNewZoom) {
    const { flame, slice, state } = this;
    const inverted = state.view === "inverted";
    const old = flame.tree;
    const isSame = old.slice === slice && old.inverted === inverted && old.grouping === state.grouping;
    const tree = isSame ? old : new BoxTree(slice, inverted, state.grouping);
    const focus = tree.follow(state.zoom);
    if (hasNewZoom || focus !== flame.focus) flame.show(tree, focus);
    flame.setMarks(this.marks);
    flame.select(flame.selected);
  }

  showList() {
    const { data, slice, marks, state } = this;
    byId("status").replaceChildren(element("span", formatWeight(data, slice.weight)));
    if (state.view === "table") {
      // A search that finds only threads leaves the functions as they are.
      const labels = marks && (marks.labels.includes(1) || !marks.threads.includes(true)) ? marks.labels : null;
      const rows = slice.functions().filter((row) => !labels || labels[row.label]);
      this.table.show(rows, slice.weight, state.order);
      byId("status").append(element("span", "  ·  Click a name to find it in the flame graph"));
    } else if (state.view === "calls" || state.view === "source") {
      this.showFunction();
    } else if (!byId(PANELS[state.view]).childElementCount) {
      if (state.view === "locks") listLocks(data);
      else listStalls(data, (stall) => this.change({ view: "flame", zoom: [], ...this.timeline.selectionOf(stall) }));
    }
  }

  /** Without a chosen function, it is the hottest that the search finds and that has something to show. */
  showFunction() {
    const { data, slice, profile, marks, state } = this;
    const owners = data.sources.map(({ label }) => (state.names ? profile.functionOf(label).shortLabel : label));
    const listed = new Set(owners);
    const rows = slice.functions().filter(({ label }) => label < profile.labelCount);
    rows.sort((a, b) => b.self.weight - a.self.weight || b.total.weight - a.total.weight);
    const found = rows.filter(({ label, shade }) => (marks ? marks.labels[label] : SHADES[shade] !== "waiting"));
    const row =
      rows.find(({ label }) => label === state.subject) ??
      found.find(({ label }) => state.view === "calls" || listed.has(label)) ??
      rows[0];
    byId(PANELS[state.view]).hidden = !row;
    if (!row) return;
    showSubject(`${state.view}-subject`, slice, row);
    if (state.view === "source") {
      const choices = rows.filter((each) => each === row || listed.has(each.label));
      const options = choices.map(({ label }) => new Option(data.strings[label].slice(0, 200), String(label)));
      byId("subject").replaceChildren(...options);
      fieldOf("subject").value = String(row.label);
      listSource(data, data.sources.filter((_, index) => owners[index] === row.label), this.whole);
    } else {
      this.callers.show(slice.callersOf(row.label), row.total.weight, "total");
      this.callees.show(slice.calleesOf(row.label), row.total.weight, "total");
      byId("status").append(element("span", "  ·  Shares in the lists are of this function's total"));
    }
  }

  /** @param {boolean} hasNewFilter */
  showControls(hasNewFilter) {
    const { state, data, slice, flame, showsGraph } = this;
    const { range, thread } = state;
    for (const view of VIEWS) byId(`view-${view}`).setAttribute("aria-pressed", String(view === state.view));
    for (const id of FIELDS) if (fieldOf(id).value !== state[id]) fieldOf(id).value = state[id];
    for (const id of ["focus", "hide"]) {
      byId(id).setAttribute("aria-invalid", String(!compilePattern(fieldOf(id).value)));
    }
    const isFiltered = Boolean(state.focus || state.hide || state.only || state.names);
    if (isFiltered && hasNewFilter) byId("filters").hidden = false;
    byId("show-filters").setAttribute("aria-expanded", String(!byId("filters").hidden));
    byId("show-filters").classList.toggle("active", isFiltered);
    byId("clear-filters").hidden = !isFiltered;
    const leftOut = this.unfiltered.weight - slice.weight;
    const loss = `${formatWeight(data, leftOut)} (${formatShare(leftOut, this.unfiltered.weight)})`;
    byId("left-out").textContent = leftOut ? `Focus leaves out ${loss}` : "";
    byId("grouping").hidden = !showsGraph || data.threads.every(({ isStandIn }) => isStandIn);
    byId("frame-actions").hidden = !showsGraph;
    byId("empty").hidden = slice.weight > 0 || state.view === "stalls" || state.view === "locks";
    setChip("thread-chip", thread < 0 ? "" : data.strings[data.threads[thread].name]);
    setChip("range-chip", range ? `${(range.from / 1e6).toFixed(3)} – ${(range.to / 1e6).toFixed(3)} s` : "");
    setChip("zoom-chip", showsGraph && flame.focus.parent ? data.strings[flame.focus.label] : "");
    const hints = [showsGraph && "Click a frame to zoom.", data.timed && "Drag on the timeline to choose a time."];
    byId("hint").textContent = range || thread >= 0 || state.zoom.length ? "" : hints.filter(Boolean).join(" ");
    byId("matched").textContent = this.describeMatches();
  }

  describeMatches() {
    const { matched, data, slice } = this;
    const { focus, tree } = this.flame;
    if (!matched?.total[0]) return matched ? "No match" : "";
    const share = formatShare(matched.total[0], slice.weight);
    const weight = formatWeight(data, matched.total[0]);
    if (!this.showsGraph || !focus.parent) return `${share} matched (${weight})`;
    return `${formatShare(tree.weightIn(focus, matched), focus.weight)} of the zoom, ${share} of all (${weight})`;
  }
}

new Page(new Profile(JSON.parse(byId("profile").textContent ?? ""))).start();
