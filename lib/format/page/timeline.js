// A lane for each thread, which shows what it did when, and the choice of a thread and a time range.

import { Sheet, byId, clamp, element, hideTooltip, showTooltip, themeValue } from "./dom.js";
import { ACTIVITY_COLOURS, RUN_FIELDS } from "./profile.js";
import { fitName, formatDuration } from "./text.js";

/** @import {Profile, Stall, TimeRange} from "./profile.js" */

const LANE_HEIGHT = 22;
const SHORTEST_DRAG = 3;

export class Timeline {
  /**
   * @param {Profile} profile
   * @param {() => void} onSelect
   */
  constructor(profile, onSelect) {
    const { data } = profile;
    this.data = data;
    this.onSelect = onSelect;
    this.length = Math.max(data.to - data.from, 1);
    /** @type {TimeRange | null} */
    this.range = null;
    this.thread = -1;
    /** @type {number | null} */
    this.dragStart = null;
    /** @type {number[][]} Where each thread's runs are. */
    this.laneRuns = data.threads.map(() => []);
    for (let at = 0; at < data.runs.length; at += RUN_FIELDS) this.laneRuns[profile.thread[data.runs[at]]].push(at);
    /** @type {Float32Array[]} */
    this.laneBins = [];
    const scroller = byId("lanes");
    this.sheet = new Sheet(scroller, () => this.draw());
    this.sheet.setHeight(data.threads.length * LANE_HEIGHT);
    this.sheet.canvas.addEventListener("pointerdown", (event) => this.startDrag(event));
    this.sheet.canvas.addEventListener("pointermove", (event) => this.drag(event));
    this.sheet.canvas.addEventListener("lostpointercapture", () => (this.dragStart = null));
    this.stallButtons = data.stalls.map((stall) => this.addStall(stall));
    byId("stall-track").hidden = !data.stalls.length;
    byId("timeline").hidden = !data.period || !data.threads.length;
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
  addStall(stall) {
    const summary = `${stall.cause}, ${formatDuration(stall.duration)}`;
    const share = stall.duration / this.length;
    const button = element("button", share > 0.1 ? summary : share > 0.025 ? stall.cause : "", {
      left: this.cssShare(stall.start - this.data.from),
      width: this.cssShare(stall.duration),
    });
    const lines = [stall.where, `Stall: ${summary}`, `at ${formatDuration(stall.start)}`];
    button.setAttribute("aria-label", lines.join(" "));
    button.addEventListener("mousemove", (event) => showTooltip(event, lines));
    button.addEventListener("mouseleave", hideTooltip);
    button.addEventListener("click", () => {
      this.select({ from: stall.start, to: stall.start + stall.duration }, stall.thread);
    });
    byId("stalls").append(button);
    return button;
  }

  /**
   * @param {TimeRange | null} range
   * @param {number} thread
   */
  select(range, thread) {
    if (thread >= 0 && thread !== this.thread) this.sheet.reveal(thread * LANE_HEIGHT, LANE_HEIGHT);
    this.range = range;
    this.thread = thread;
    this.data.stalls.forEach((stall, index) => {
      const isSelected = range?.from === stall.start && thread === stall.thread;
      this.stallButtons[index].setAttribute("aria-pressed", String(isSelected));
    });
    this.sheet.redraw();
    this.onSelect();
  }

  /** @param {number} x */
  timeAt(x) {
    return this.data.from + clamp((x - this.gutter) / (this.sheet.width - this.gutter), 0, 1) * this.length;
  }

  /** @param {PointerEvent} event */
  startDrag(event) {
    if (event.button) return;
    const { x, y } = this.sheet.pointOf(event);
    const lane = Math.min(Math.floor(y / LANE_HEIGHT), this.data.threads.length - 1);
    if (x < this.gutter) {
      this.select(this.range, lane === this.thread ? -1 : lane);
      return;
    }
    this.dragStart = x;
    this.sheet.canvas.setPointerCapture(event.pointerId);
    if (this.range) this.select(null, this.thread);
  }

  /** @param {PointerEvent} event */
  drag(event) {
    const { x } = this.sheet.pointOf(event);
    const start = this.dragStart;
    this.sheet.canvas.style.cursor = x < this.gutter && start === null ? "pointer" : "crosshair";
    if (start === null || Math.abs(x - start) < SHORTEST_DRAG) return;
    this.select({ from: this.timeAt(Math.min(x, start)), to: this.timeAt(Math.max(x, start)) }, this.thread);
  }

  /**
   * Returns whether the key is one of the timeline's.
   * @param {string} key
   * @param {boolean} shift
   */
  press(key, shift) {
    const { data, range } = this;
    const direction = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
    const step = this.length / 50;
    if (key === "ArrowUp" || key === "ArrowDown") {
      this.select(range, clamp(this.thread + direction, -1, data.threads.length - 1));
    } else if (key !== "ArrowLeft" && key !== "ArrowRight") {
      return false;
    } else if (!range) {
      this.select({ from: data.from, to: data.from + 5 * step }, this.thread);
    } else if (shift) {
      const to = clamp(range.to + direction * step, range.from + step, data.to);
      this.select({ from: range.from, to }, this.thread);
    } else {
      const move = clamp(direction * step, data.from - range.from, data.to - range.to);
      this.select({ from: range.from + move, to: range.to + move }, this.thread);
    }
    return true;
  }

  /**
   * For each of `count` stretches of time, the share that each activity takes of it.
   * @param {number} lane
   * @param {number} count
   */
  binsOf(lane, count) {
    const kinds = ACTIVITY_COLOURS.length;
    if (this.laneBins[lane]?.length === count * kinds) return this.laneBins[lane];
    const { runs, period, from } = this.data;
    const bins = new Float32Array(count * kinds);
    const scale = count / this.length;
    for (const at of this.laneRuns[lane]) {
      const busy = runs[at + 1] * period * scale;
      const width = Math.max((runs[at + 4] + period) * scale, busy);
      const end = (runs[at + 3] + runs[at + 4] + period / 2 - from) * scale;
      for (let bin = Math.max(Math.floor(end - width), 0); bin < Math.min(end, count); bin++) {
        const overlap = Math.min(end, bin + 1) - Math.max(end - width, bin);
        bins[bin * kinds + runs[at + 2]] += (overlap * busy) / width;
      }
    }
    return (this.laneBins[lane] = bins);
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
      const scale = (LANE_HEIGHT - 4) / Math.max(sum, this.data.wall ? 0 : 0.75);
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
    context.globalAlpha = this.thread < 0 || lane === this.thread ? 1 : 0.4;
    context.fillStyle = themeValue("page");
    context.fillRect(gutter, y + 2, this.sheet.width - gutter, LANE_HEIGHT - 4);
    context.fillStyle = themeValue("quiet");
    const idWidth = context.measureText(String(id)).width + 8;
    context.fillText(String(id || ""), gutter - idWidth, y + LANE_HEIGHT / 2);
    context.fillStyle = themeValue(lane === this.thread ? "accent" : "text");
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
      Math.round(gutter + ((time - this.data.from) / this.length) * (width - gutter)),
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
    for (let tick = Math.ceil(this.data.from / step); tick * step < this.data.to && ticks.length < 100; tick++) {
      const left = this.cssShare(tick * step - this.data.from);
      ticks.push(element("span", `${(tick * step) / 1e6} s`, { left }));
    }
    ruler.replaceChildren(...ticks);
  }

  draw() {
    this.drawRuler();
    const context = this.sheet.begin();
    const last = Math.min(this.sheet.bottom / LANE_HEIGHT, this.data.threads.length);
    for (let lane = Math.floor(this.sheet.top / LANE_HEIGHT); lane < last; lane++) this.drawLane(context, lane);
    if (this.range) this.drawRange(context, this.range);
  }
}
