// The flame graph. Work follows what is visible, not the size of the profile.

import { describeAmount, formatSides, growthOf } from "./amounts.js";
import { Sheet, byId, element, hideTooltip, showTooltip, themeValue } from "./dom.js";
import { SHADES } from "./profile.js";
import { fitName, formatShare } from "./text.js";
import { pathTo } from "./tree.js";

/** @import {Marks} from "./search.js" */
/** @import {Box, BoxTree} from "./tree.js" */
/** @typedef {{box: Box | null, x: number, width: number}} Cell With no box, siblings too thin to draw. */

const ROW_HEIGHT = 19;
const THINNEST_BOX = 1;
const NARROWEST_CAPTION = 28;
const ROWS_AHEAD = 100;

/** @param {string} colour As #rrggbb. */
function channelsOf(colour) {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

/**
 * Slightly lighter and darker forms of a colour, to tell neighbours apart.
 * @param {string} colour As #rrggbb.
 */
function tintsOf(colour) {
  const channels = channelsOf(colour);
  return [-12, -6, 0, 6, 12].map((step) => `rgb(${channels.map((value) => value + step).join(",")})`);
}

/**
 * Gives the function that colours a box: by its kind of frame, or in a comparison by how it changed.
 * @param {import("./profile.js").Comparison | null} comparison
 * @returns {(box: Box) => string}
 */
function createPalette(comparison) {
  const tints = SHADES.map((shade) => tintsOf(themeValue(shade)));
  if (!comparison) return (box) => tints[box.shade][box.kind === "frame" ? box.label % 5 : 2];
  const [less, same, more] = ["less", "same", "more"].map((name) => channelsOf(themeValue(name)));
  return (box) => {
    const growth = growthOf(comparison, box);
    const strength = growth ? 0.2 + 0.8 * Math.abs(growth) : 0;
    return `rgb(${same.map((value, index) => value + ((growth > 0 ? more : less)[index] - value) * strength)})`;
  };
}

export class FlameGraph {
  /**
   * @param {BoxTree} tree
   * @param {(box: Box) => void} onZoom
   */
  constructor(tree, onZoom) {
    this.tree = tree;
    this.onZoom = onZoom;
    this.focus = tree.root;
    this.selected = tree.root;
    /** @type {Box | null} */
    this.hovered = null;
    /** @type {Marks | null} */
    this.marks = null;
    /** @type {Cell[][]} */
    this.rows = [];
    this.laidOutWidth = 0;
    const scroller = byId("flame");
    this.sheet = new Sheet(scroller, () => this.draw());
    scroller.addEventListener("mousemove", (event) => this.hover(event));
    scroller.addEventListener("mouseleave", () => this.hover(null));
    scroller.addEventListener("click", (event) => this.zoomTo(this.cellAt(event)?.box ?? null));
  }

  /** The least share of the width at which a box has a caption. */
  get readableShare() {
    return NARROWEST_CAPTION / innerWidth;
  }

  /**
   * @param {BoxTree} tree
   * @param {Box} focus
   */
  show(tree, focus) {
    const isAlike = tree.inverted === this.tree.inverted && tree.grouping === this.tree.grouping;
    const hasMoved = focus.depth !== this.focus.depth;
    if (!isAlike) this.sheet.scroller.scrollTop = 0;
    this.tree = tree;
    this.focus = this.selected = focus;
    this.laidOutWidth = 0;
    this.hover(null);
    if (hasMoved) this.reveal(focus);
  }

  /** @param {Marks | null} marks */
  setMarks(marks) {
    this.marks = marks;
    this.sheet.redraw();
  }

  /** @param {Box} box */
  isMatch({ kind, label, nodes }) {
    const { marks, tree } = this;
    if (kind === "thread") return nodes.some((node) => marks?.threads[tree.profile.thread[node]]);
    return kind === "frame" && Boolean(marks?.labels[label]);
  }

  /** @param {Box | null} box */
  zoomTo(box) {
    if (box) this.onZoom(box);
  }

  /** @param {Box} box */
  select(box) {
    this.selected = box;
    const parts = this.describe(box).filter(Boolean);
    byId("status").replaceChildren(...parts.map((part, index) => element("span", index ? `  ·  ${part}` : part)));
    for (const button of byId("frame-actions").querySelectorAll("button")) button.disabled = !box.parent;
    this.sheet.redraw();
  }

  /**
   * Selects it, and scrolls so that it shows with what it calls.
   * @param {Box} box
   */
  reveal(box) {
    this.select(box);
    this.layOut();
    const top = box.depth * ROW_HEIGHT;
    const { scroller } = this.sheet;
    const isInView = top >= this.sheet.top && top + ROW_HEIGHT <= this.sheet.bottom;
    if (!isInView) scroller.scrollTop = top - scroller.clientHeight / 3;
  }

  /** @param {Box} box */
  describe(box) {
    const { tree } = this;
    const { data } = tree.profile;
    const figures = [describeAmount(data, box, tree.root.weight)];
    if (box.kind === "frame" && !tree.inverted) {
      const self = { weight: 0, before: 0 };
      for (const node of box.nodes) tree.slice.addSelf(self, node);
      const { comparison } = data;
      const own = comparison ? formatSides(comparison, self)[2] : formatShare(self.weight, tree.root.weight);
      figures.push(`self ${own}`);
    }
    const kind = SHADES[box.shade] === "other" ? "" : SHADES[box.shade];
    const place = box.kind === "frame" ? tree.profile.placeOf(box.label) : "";
    return [data.strings[box.label], figures.join(", "), [kind, place].filter(Boolean).join(", ")];
  }

  /** @param {Cell[]} row */
  rowBelow(row) {
    const scale = this.laidOutWidth / this.focus.size;
    /** @type {Cell[]} */
    const below = [];
    for (const cell of row) {
      let { x } = cell;
      let thinWidth = 0;
      for (const box of cell.box ? this.tree.childrenOf(cell.box) : []) {
        const width = box.size * scale;
        if (width < THINNEST_BOX) {
          thinWidth += width;
        } else {
          below.push({ box, x, width });
          x += width;
        }
      }
      if (thinWidth) below.push({ box: null, x, width: thinWidth });
    }
    return below;
  }

  /** The last row is empty once all are laid out. An inverted graph grows as it is scrolled. */
  layOut() {
    const { width } = this.sheet;
    if (!width) return;
    if (width !== this.laidOutWidth) this.rows = pathTo(this.focus).map((box) => [{ box, x: 0, width }]);
    this.laidOutWidth = width;
    const { rows } = this;
    const needed = Math.max(this.sheet.bottom / ROW_HEIGHT, this.focus.depth);
    const wanted = this.tree.inverted ? needed + ROWS_AHEAD : Infinity;
    while (rows.length < wanted && rows[rows.length - 1].length) rows.push(this.rowBelow(rows[rows.length - 1]));
    this.sheet.setHeight(rows.length * ROW_HEIGHT);
  }

  draw() {
    this.layOut();
    const context = this.sheet.begin();
    const colourOf = createPalette(this.tree.profile.data.comparison);
    const [ink, match, thin] = ["text", "match", "other"].map(themeValue);
    const { strings } = this.tree.profile.data;
    const last = this.tree.root.weight ? Math.min(this.sheet.bottom / ROW_HEIGHT, this.rows.length) : 0;
    context.strokeStyle = ink;
    for (let depth = Math.floor(this.sheet.top / ROW_HEIGHT); depth < last; depth++) {
      const y = depth * ROW_HEIGHT;
      for (const { box, x, width } of this.rows[depth]) {
        const isMatch = box && this.marks && this.isMatch(box);
        const left = Math.round(x);
        const drawnWidth = Math.max(Math.round(x + width) - left - Number(width >= 3), 1);
        context.globalAlpha = depth < this.focus.depth || (this.marks && !isMatch) ? 0.45 : 1;
        context.fillStyle = !box ? thin : isMatch ? match : colourOf(box);
        context.fillRect(left, y, drawnWidth, ROW_HEIGHT - 1);
        context.globalAlpha = Math.min(context.globalAlpha + 0.3, 1);
        context.fillStyle = ink;
        if (box && width > NARROWEST_CAPTION) {
          context.fillText(fitName(context, strings[box.label], width - 9), left + 4, y + 9.5);
        }
        if (box && (box === this.hovered || (box === this.selected && box.parent))) {
          context.strokeRect(left + 0.5, y + 0.5, drawnWidth - 1, ROW_HEIGHT - 2);
        }
      }
    }
  }

  /** @param {MouseEvent} event */
  cellAt(event) {
    this.layOut();
    const { x, y } = this.sheet.pointOf(event);
    const row = this.rows[Math.floor(y / ROW_HEIGHT)] ?? [];
    return row.find((cell) => x >= cell.x && x < cell.x + cell.width);
  }

  /** @param {MouseEvent | null} event */
  hover(event) {
    const cell = event && this.cellAt(event);
    const box = cell?.box ?? null;
    if (event && cell) showTooltip(event, box ? this.describe(box) : ["Frames too thin to draw"]);
    else hideTooltip();
    if (box !== this.hovered) this.sheet.redraw();
    this.hovered = box;
    this.sheet.canvas.style.cursor = box ? "pointer" : "";
  }

  /** Steps through the matches that are wide enough to draw, widest first. */
  nextMatch() {
    const boxes = this.rows.flat().flatMap((cell) => cell.box ?? []);
    const matches = boxes.filter((box) => this.isMatch(box)).sort((a, b) => b.size - a.size);
    return matches[(matches.indexOf(this.selected) + 1) % matches.length];
  }

  /**
   * Returns whether the key is one of the graph's.
   * @param {string} key
   */
  press(key) {
    this.layOut();
    const { selected } = this;
    /** @param {number} depth */
    const boxesAt = (depth) => (this.rows[depth] ?? []).flatMap((cell) => cell.box ?? []);
    const row = boxesAt(selected.depth);
    /** @type {Record<string, Box | null | undefined>} */
    const moves = {
      ArrowUp: selected.parent,
      ArrowDown: boxesAt(selected.depth + 1).find((box) => box.parent === selected),
      ArrowLeft: row[row.indexOf(selected) - 1],
      ArrowRight: row[row.indexOf(selected) + 1],
    };
    if (key === "Enter") this.zoomTo(selected);
    else if (key === "Backspace") this.zoomTo(this.focus.parent);
    else if (key === "n") this.select(this.nextMatch() ?? selected);
    else if (key in moves) this.select(moves[key] ?? selected);
    else return false;
    this.sheet.reveal(this.selected.depth * ROW_HEIGHT, 2 * ROW_HEIGHT);
    return true;
  }
}
