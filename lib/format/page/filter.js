// The command line's filters, applied in the page. lib/analysis/filter.c has the same rules.

import { Profile } from "./profile.js";

/** @typedef {{focus: string, hide: string, only: string, names: string}} Filter */

// As in filter_origin.h.
const [NOTE, OWN_MANAGED, CLASS_LIBRARY, OWN_NATIVE, RUNTIME] = [0, 1, 2, 3, 4];

/**
 * Null where it is no regular expression.
 * @param {string} text
 * @param {string} flags
 */
export function compilePattern(text, flags = "") {
  try {
    return new RegExp(text, flags);
  } catch {
    return null;
  }
}

/** A call tree that grows a node at a time, in any order. */
class TreeBuilder {
  /** @param {Profile} base */
  constructor(base) {
    this.width = base.data.strings.length;
    /** @type {Map<number, number>} */
    this.children = new Map();
    this.parents = [0];
    this.labels = [base.label[0]];
    this.shades = [base.shade[0]];
  }

  /**
   * @param {number} parent
   * @param {number} label
   * @param {number} shade
   */
  childOf(parent, label, shade) {
    const key = parent * this.width + label;
    let child = this.children.get(key);
    if (child === undefined) {
      this.children.set(key, (child = this.parents.length));
      this.parents.push(parent);
      this.labels.push(label);
      this.shades.push(shade);
    }
    return child;
  }

  /** Gives the nodes as a Profile takes them, and each one's place there. Siblings keep their order. */
  finish() {
    const { parents } = this;
    const sizes = new Int32Array(parents.length).fill(1);
    for (let node = parents.length - 1; node > 0; node--) sizes[parents[node]] += sizes[node];
    const places = new Int32Array(parents.length);
    const nextPlaces = new Int32Array(parents.length).fill(1);
    const nodes = new Int32Array(3 * parents.length);
    parents.forEach((parent, node) => {
      if (node) {
        places[node] = nextPlaces[parent];
        nextPlaces[parent] += sizes[node];
        nextPlaces[node] = places[node] + 1;
        nodes[3 * places[node]] = nodes[3 * places[parent]] + 1;
      }
      nodes[3 * places[node] + 1] = this.labels[node];
      nodes[3 * places[node] + 2] = this.shades[node];
    });
    return { nodes, places };
  }
}

/**
 * @param {string} only
 * @param {number} origin
 * @param {boolean} isInRuntime
 */
function keepsOrigin(only, origin, isInRuntime) {
  if (!only || origin === NOTE || origin === OWN_MANAGED) return true;
  return only === "managed" ? origin === CLASS_LIBRARY : origin === OWN_NATIVE && !isInRuntime;
}

/**
 * An expression that is not valid, as while it is typed, is left out.
 * @param {Profile} base
 * @param {Filter} filter
 */
export function applyFilter(base, { focus, hide, only, names }) {
  const [focusPattern, hidePattern] = [focus, hide].map((text) => (text ? compilePattern(text) : null));
  if (!focusPattern && !hidePattern && !only && !names) return base;
  const { strings } = base.data;
  const functions = Array.from({ length: base.labelCount }, (_, label) => base.functionOf(label));
  const shown = functions.map(({ shortLabel }, label) => (names ? shortLabel : label));
  const [focused, hidden] = [focusPattern, hidePattern].map((pattern) =>
    base.markLabels((label) => [label, shown[label]].some((form) => pattern?.test(strings[form]))),
  );
  const builder = new TreeBuilder(base);
  // For each node of the base: where it goes, and where it would go if no code were kept.
  const [targets, notes] = [new Int32Array(base.size), new Int32Array(base.size)];
  const [inFocus, inRuntime] = [new Uint8Array(base.size).fill(Number(!focusPattern)), new Uint8Array(base.size)];
  for (let node = 1; node < base.size; node++) {
    const parent = base.parent[node], label = base.label[node], shade = base.shade[node];
    if (!parent) {
      targets[node] = notes[node] = builder.childOf(0, label, shade);
      continue;
    }
    const { origin } = functions[label];
    inFocus[node] = inFocus[parent] | focused[label];
    const showsRuntime = origin === OWN_MANAGED || origin === CLASS_LIBRARY || origin === RUNTIME;
    inRuntime[node] = inRuntime[parent] | Number(showsRuntime);
    targets[node] = only && inRuntime[node] > inRuntime[parent] ? notes[parent] : targets[parent];
    notes[node] = notes[parent];
    if (hidden[label] || !keepsOrigin(only, origin, inRuntime[node] > 0)) continue;
    targets[node] = builder.childOf(targets[node], shown[label], shade);
    if (only && origin === NOTE && !inRuntime[node]) notes[node] = builder.childOf(notes[node], shown[label], shade);
  }
  const { nodes, places } = builder.finish();
  return new Profile(base.data, nodes, targets.map((target, node) => (inFocus[node] ? places[target] : -1)));
}
