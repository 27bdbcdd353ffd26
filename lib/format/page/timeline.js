// A lane for each thread, which shows what it did when, and the choice of a thread and a time range.

import { Sheet, byId, clamp, element, hideTooltip, showTooltip, themeValue } from "./dom.js";
import { formatStallLength } from "./lists.js";
import { ACTIVITY_COLOURS, RUN_FIELDS } from "./profile.js";
import { fitName, formatDuration } from "./text.js";

/** @import {Profile, Stall, TimeRange} from "./profile.js" */
/** @import {State} from "./state.js" */

const LANE_HEIGHT = 22;
const SHORTEST_DRAG = 3;
const SHORTEST_SPAN = 1000;

export class Timeline {
  /**
   * @param {Profile} profile
   * @param {State} state
   * @param {(changes: Partial<State>, gesture?: string) => void} change
   */
  constructor(profile, state, change) {
    const { data } = profile;
    this.data = data;
    this.state = state;
    this.change = change;
    /** @type {number | null} */
    this.dragStart = null;
    this.hasDragged = false;
    /** @type {number[][]} Where each thread's runs are. */
    this.laneRuns = data.threads.map(() => []);
    for (let at = 0; at < data.runs.length; at += RUN_FIELDS) this.laneRuns[profile.thread[data.runs[at]]].push(at);
    /** @type {Float32Array[]} */
    this.laneBins = [];
    this.sheet = new Sheet(byId("lanes"), () => this.draw());
    this.sheet.setHeight(data.threads.length * LANE_HEIGHT);
    this.stallButtons = data.stalls.map((stall) => this.addStall(stall));
    this.placeStalls();
    this.listen();
    byId("stall-track").hidden = !data.stalls.length;
    byId("timeline").hidden = !data.timed || !data.threads.length;
  }

  listen() {
    const { canvas } = this.sheet;
    canvas.addEventListener("pointerdown", (event) => this.startDrag(event));
    canvas.addEventListener("pointermove", (event) => this.drag(event));
    canvas.addEventListener("pointerup", () => {
      if (this.dragStart !== null && !this.hasDragged) this.change({ range: null });
      this.dragStart = null;
    });
    canvas.addEventListener("lostpointercapture", () => (this.dragStart = null));
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    byId("time-in").addEventListener("click", () => this.zoomIn());
    byId("time-out").addEventListener("click", () => this.zoomBy(2));
    byId("time-all").addEventListener("click", () => this.change({ span: null }));
  }

  /** The time that is in view. */
  get span() {
    return this.state.span ?? { from: this.data.from, to: Math.max(this.data.to, this.data.from + 1) };
  }

  get length() {
    return this.span.to - this.span.from;
  }

  /** The width of the names, to the left of the lanes. */
  get gutter() {
    return this.sheet.width - byId("ruler").clientWidth;
  }

  /** @param {number} duration */
  cssShare(duration) {
    return `${(100 * duration) / this.length}%`;
  }

  /** @param {Stall} stall */
  selectionOf({ start, duration, thread }) {
    return { range: { from: start, to: start + duration }, thread };
  }

  /** @param {Stall} stall */
  addStall(stall) {
    const button = element("button");
    const summary = `Stall: ${stall.cause}, ${formatStallLength(stall)}`;
    const lines = [this.data.strings[stall.where], summary, `at ${formatDuration(stall.start)}`];
    if (stall.lock) lines.push(this.data.strings[stall.lock]);
    button.setAttribute("aria-label", lines.join(" "));
    button.addEventListener("mousemove", (event) => showTooltip(event, lines));
    button.addEventListener("mouseleave", hideTooltip);
    button.addEventListener("click", () => this.change(this.selectionOf(stall)));
    return byId("stalls").appendChild(button);
  }

  placeStalls() {
    const { from, to } = this.span;
    this.data.stalls.forEach((stall, index) => {
      const button = this.stallButtons[index];
      const start = Math.max(stall.start, from);
      const length = Math.min(stall.start + stall.duration, to) - start;
      const share = length / this.length;
      button.hidden = length < 0;
      const summary = `${stall.cause}, ${formatStallLength(stall)}`;
      button.textContent = share > 0.1 ? summary : share > 0.025 ? stall.cause : "";
      Object.assign(button.style, { left: this.cssShare(start - from), width: this.cssShare(length) });
    });
  }

  /** @param {State} state */
  show(state) {
    const old = this.state;
    const { range, thread, span } = (this.state = state);
    if (thread >= 0 && thread !== old.thread) this.sheet.reveal(thread * LANE_HEIGHT, LANE_HEIGHT);
    if (span !== old.span) {
      this.laneBins = [];
      this.placeStalls();
    }
    this.data.stalls.forEach((stall, index) => {
      const isSelected = range?.from === stall.start && thread === stall.thread;
      this.stallButtons[index].setAttribute("aria-pressed", String(isSelected));
    });
    for (const id of ["time-out", "time-all"]) byId(id).toggleAttribute("disabled", !span);
    if (state === old || range !== old.range || thread !== old.thread || span !== old.span) this.sheet.redraw();
  }

  /**
   * @param {number} start
   * @param {number} wanted The length.
   * @param {string} gesture
   */
  showSpan(start, wanted, gesture) {
    const { data } = this;
    if (!data.timed) return;
    const length = Math.max(wanted, SHORTEST_SPAN, 4 * data.period);
    const from = clamp(start, data.from, data.to - length);
    this.change({ span: length < data.to - data.from ? { from, to: from + length } : null }, gesture);
  }

  /**
   * @param {number} factor Of the length.
   * @param {number} fixed The time that stays where it is.
   * @param {string} gesture
   */
  zoomBy(factor, fixed = this.span.from + this.length / 2, gesture = "") {
    this.showSpan(fixed - (fixed - this.span.from) * factor, this.length * factor, gesture);
  }

  /** To the selected range, with a margin, or else to the middle half. */
  zoomIn() {
    const { range } = this.state;
    const margin = range ? (range.to - range.from) / 10 : 0;
    if (range && 13 * margin < this.length) this.showSpan(range.from - margin, 12 * margin, "");
    else this.zoomBy(0.5);
  }

  /** @param {WheelEvent} event */
  turnWheel(event) {
    const sideways = event.deltaX || (event.shiftKey ? event.deltaY : 0);
    if (event.ctrlKey || event.metaKey) {
      this.zoomBy(2 ** clamp(event.deltaY / 200, -1, 1), this.timeAt(this.sheet.pointOf(event).x), "wheel");
    } else if (this.state.span && (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))) {
      this.showSpan(this.span.from + (sideways / this.sheet.width) * this.length, this.length, "wheel");
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {number} x */
  timeAt(x) {
    return Math.round(this.span.from + clamp((x - this.gutter) / (this.sheet.width - this.gutter), 0, 1) * this.length);
  }

  /** @param {PointerEvent} event */
  startDrag(event) {
    if (event.button) return;
    const { x, y } = this.sheet.pointOf(event);
    const lane = Math.min(Math.floor(y / LANE_HEIGHT), this.data.threads.length - 1);
    if (x < this.gutter) {
      this.change({ thread: lane === this.state.thread ? -1 : lane });
      return;
    }
    this.dragStart = x;
    this.hasDragged = false;
    this.sheet.canvas.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  drag(event) {
    const { x } = this.sheet.pointOf(event);
    const start = this.dragStart;
    this.sheet.canvas.style.cursor = x < this.gutter && start === null ? "pointer" : "crosshair";
    if (start === null || Math.abs(x - start) < SHORTEST_DRAG) return;
    this.hasDragged = true;
    this.change({ range: { from: this.timeAt(Math.min(x, start)), to: this.timeAt(Math.max(x, start)) } }, "drag");
  }

  /**
   * Returns whether the key is one of the timeline's.
   * @param {string} key
   * @param {boolean} shift
   */
  press(key, shift) {
    const { data, span } = this;
    const { range, thread } = this.state;
    const direction = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
    const step = Math.round(this.length / 50);
    if (key === "ArrowUp" || key === "ArrowDown") {
      this.change({ thread: clamp(thread + direction, -1, data.threads.length - 1) }, "arrows");
    } else if (key !== "ArrowLeft" && key !== "ArrowRight") {
      return false;
    } else if (!range) {
      this.change({ range: { from: span.from, to: span.from + 5 * step } }, "arrows");
    } else if (shift) {
      const to = clamp(range.to + direction * step, range.from + step, data.to);
      this.change({ range: { from: range.from, to } }, "arrows");
    } else {
      const move = clamp(direction * step, data.from - range.from, data.to - range.to);
      this.change({ range: { from: range.from + move, to: range.to + move } }, "arrows");
      const isLeaving = move < 0 ? range.from + move < span.from : range.to + move > span.to;
      if (isLeaving) this.showSpan(span.from + move, this.length, "arrows");
    }
    return true;
  }

  /**
   * For each of `count` stretches of time, the share that each activity takes of it. Events take no time, so for
   * them it is the share of the lane's fullest stretch.
   * @param {number} lane
   * @param {number} count
   */
  binsOf(lane, count) {
    const kinds = ACTIVITY_COLOURS.length;
    if (this.laneBins[lane]?.length === count * kinds) return this.laneBins[lane];
    const { runs, period } = this.data;
    const { from } = this.span;
    const bins = new Float32Array(count * kinds);
    const scale = count / this.length;
    for (const at of this.laneRuns[lane]) {
      const busy = runs[at + 1] * (period * scale || 1);
      const width = period ? Math.max((runs[at + 4] + period) * scale, busy) : Math.max(runs[at + 4] * scale, 1);
      const end = (runs[at + 3] + runs[at + 4] + period / 2 - from) * scale;
      for (let bin = Math.max(Math.floor(end - width), 0); bin < Math.min(end, count); bin++) {
        const overlap = Math.min(end, bin + 1) - Math.max(end - width, bin);
        bins[bin * kinds + runs[at + 2]] += (overlap * busy) / width;
      }
    }
    const fullest = period ? 1 : bins.reduce((a, b) => Math.max(a, b), 1);
    return (this.laneBins[lane] = bins.map((share) => share && Math.max(share / fullest, period ? 0 : 0.05)));
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} lane
   * @param {string[]} colours
   */
  drawBars(context, lane, colours) {
    const { gutter } = this;
    const width = this.sheet.width - gutter;
    const count = Math.ceil(Math.min(width / 3, this.length / (2 * this.data.period)));
    const bins = this.binsOf(lane, count);
    for (let bin = 0; bin < count; bin++) {
      const shares = bins.subarray(bin * colours.length, (bin + 1) * colours.length);
      const sum = shares.reduce((a, b) => a + b);
      // Jitter makes a busy thread's bins uneven, so a nearly full one is drawn full. In wall time, all are.
      const scale = (LANE_HEIGHT - 4) / Math.max(sum, this.data.wall && this.data.period ? 0 : 0.75);
      const left = Math.round((bin * width) / count);
      const right = Math.round(((bin + 1) * width) / count);
      let y = (lane + 1) * LANE_HEIGHT - 2;
      shares.forEach((share, activity) => {
        if (!share) return;
        y -= share * scale;
        context.fillStyle = colours[activity];
        context.fillRect(gutter + left, y, right - left, share * scale);
      });
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} lane
   */
  drawLane(context, lane) {
    const { gutter } = this;
    const { name, id } = this.data.threads[lane];
    const y = lane * LANE_HEIGHT;
    const { thread } = this.state;
    context.globalAlpha = thread < 0 || lane === thread ? 1 : 0.4;
    context.fillStyle = themeValue("page");
    context.fillRect(gutter, y + 2, this.sheet.width - gutter, LANE_HEIGHT - 4);
    context.fillStyle = themeValue("quiet");
    const idWidth = context.measureText(String(id)).width + 8;
    context.fillText(String(id || ""), gutter - idWidth, y + LANE_HEIGHT / 2);
    context.fillStyle = themeValue(lane === thread ? "accent" : "text");
    context.fillText(fitName(context, this.data.strings[name], gutter - idWidth - 6), 0, y + LANE_HEIGHT / 2);
    this.drawBars(context, lane, ACTIVITY_COLOURS.map(themeValue));
    context.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {TimeRange} range
   */
  drawRange(context, range) {
    const { gutter } = this;
    const { top, bottom, width } = this.sheet;
    const [left, right] = [range.from, range.to].map((time) =>
      Math.round(gutter + clamp((time - this.span.from) / this.length, 0, 1) * (width - gutter)),
    );
    context.fillStyle = themeValue("veil");
    context.fillRect(gutter, top, left - gutter, bottom - top);
    context.fillRect(right, top, width - right, bottom - top);
    context.strokeStyle = themeValue("accent");
    context.strokeRect(left + 0.5, top + 0.5, Math.max(right - left - 1, 1), bottom - top - 1);
  }

  drawRuler() {
    const ruler = byId("ruler");
    const rough = Math.max((this.length * 90) / Math.max(ruler.clientWidth, 90), 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const ticks = [];
    const { from, to } = this.span;
    for (let tick = Math.ceil(from / step); tick * step < to && ticks.length < 100; tick++) {
      const left = this.cssShare(tick * step - from);
      ticks.push(element("span", `${(tick * step) / 1e6} s`, { left }));
    }
    ruler.replaceChildren(...ticks);
  }

  draw() {
    this.drawRuler();
    const context = this.sheet.begin();
    const last = Math.min(this.sheet.bottom / LANE_HEIGHT, this.data.threads.length);
    for (let lane = Math.floor(this.sheet.top / LANE_HEIGHT); lane < last; lane++) this.drawLane(context, lane);
    if (this.state.range) this.drawRange(context, this.state.range);
  }
}
