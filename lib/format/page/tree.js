// The tree that the flame graph shows. A box works out its children when it is first drawn wide enough,
// because a whole inverted tree can be the square of the profile's size.

import { sizeOf } from "./amounts.js";

/** @import {Slice} from "./profile.js" */

/**
 * @typedef {object} Box
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} label
 * @property {number} shade
 * @property {string} kind "root", "process", "thread" or "frame".
 * @property {number} weight
 * @property {number} before
 * @property {number} size
 * @property {number[]} nodes The profile's nodes that it stands for.
 * @property {number[]} leaves In an inverted tree, the node from which each of those was reached.
 * @property {Box[] | null} children Widest first.
 *
 * @typedef {(node: number, kind: string, leaf: number) => void} AddNode
 */

export class BoxTree {
  /**
   * @param {Slice} slice
   * @param {boolean} inverted
   * @param {string} grouping Of threads: "name", "pool", "apart", "process" or "merged".
   */
  constructor(slice, inverted, grouping) {
    this.slice = slice;
    this.profile = slice.profile;
    this.inverted = inverted;
    this.grouping = grouping;
    this.root = this.createBox(null, 0, "root");
    this.root.nodes.push(0);
    slice.addTotal(this.root, 0);
    this.root.size = sizeOf(this.profile.data, this.root);
  }

  /** @param {number} node */
  threadOf(node) {
    return this.profile.data.threads[this.profile.thread[node]];
  }

  /** @param {number} node */
  showsThread(node) {
    return this.grouping !== "merged" && !this.threadOf(node).isStandIn;
  }

  /** @param {number} node */
  showsProcess(node) {
    return this.grouping === "process" && this.threadOf(node).process > 0;
  }

  /**
   * @param {number} node
   * @param {string} kind
   */
  labelOf(node, kind) {
    const { grouping, profile } = this;
    if (kind === "process") return this.threadOf(node).process;
    if (kind !== "thread" || grouping === "apart") return profile.label[node];
    const isPool = grouping === "pool" || (grouping === "process" && profile.data.mergesThreads);
    return this.threadOf(node)[isPool ? "pool" : "name"];
  }

  /**
   * @param {Box | null} parent
   * @param {number} node
   * @param {string} kind
   * @returns {Box}
   */
  createBox(parent, node, kind) {
    const [depth, label, shade] = [parent ? parent.depth + 1 : 0, this.labelOf(node, kind), this.profile.shade[node]];
    return { parent, depth, label, shade, kind, weight: 0, before: 0, size: 0, nodes: [], leaves: [], children: null };
  }

  /**
   * @param {number} node
   * @param {string} kind
   * @param {AddNode} add
   */
  addCallees(node, kind, add) {
    const { end } = this.profile;
    if (kind === "process") {
      add(node, "thread", 0);
      return;
    }
    for (let child = node + 1; child < end[node]; child = end[child]) {
      if (node) add(child, "frame", 0);
      else if (this.showsThread(child)) add(child, this.showsProcess(child) ? "process" : "thread", 0);
      else this.addCallees(child, "thread", add);
    }
  }

  /**
   * @param {number} node
   * @param {string} kind
   * @param {number} leaf
   * @param {AddNode} add
   */
  addCallers(node, kind, leaf, add) {
    const { depth, parent } = this.profile;
    if (kind === "root") this.slice.self.forEach((_, each) => add(each, depth[each] > 1 ? "frame" : "thread", each));
    else if (depth[node] > 2) add(parent[node], "frame", leaf);
    else if (depth[node] === 2 && this.showsThread(node)) add(parent[node], "thread", leaf);
    else if (kind === "thread" && this.showsProcess(node)) add(node, "process", leaf);
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    const { slice, inverted } = this;
    /** @type {Map<number, Box>} */
    const byLabel = new Map();
    /** @type {AddNode} */
    const add = (node, kind, leaf) => {
      if (!(inverted ? slice.self[leaf] : slice.total[node])) return;
      let child = byLabel.get(this.labelOf(node, kind));
      if (!child) byLabel.set(this.labelOf(node, kind), (child = this.createBox(box, node, kind)));
      child.nodes.push(node);
      if (inverted) child.leaves.push(leaf);
      if (inverted) slice.addSelf(child, leaf);
      else slice.addTotal(child, node);
    };
    box.nodes.forEach((node, index) => {
      if (inverted) this.addCallers(node, box.kind, box.leaves[index], add);
      else this.addCallees(node, box.kind, add);
    });
    const { data } = this.profile;
    box.children = [...byLabel.values()];
    for (const child of box.children) child.size = sizeOf(data, child);
    box.children.sort((a, b) => b.size - a.size || (data.strings[a.label] < data.strings[b.label] ? -1 : 1));
    return box.children;
  }

  /**
   * The box at the end of a path of labels, or the nearest above that place.
   * @param {number[]} labels
   */
  follow(labels) {
    let box = this.root;
    for (const label of labels) {
      const child = this.childrenOf(box).find((candidate) => candidate.label === label);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /**
   * In a tree that is not inverted, the box of the heaviest node that has the label.
   * @param {number} wanted
   */
  findHeaviest(wanted) {
    const { label, parent, depth } = this.profile;
    const { total } = this.slice;
    let best = 0;
    label.forEach((each, node) => {
      if (each === wanted && depth[node] > 1 && (!best || total[node] > total[best])) best = node;
    });
    const labels = [];
    for (; depth[best] > 1; best = parent[best]) labels.push(label[best]);
    if (best && this.showsThread(best)) labels.push(this.labelOf(best, "thread"));
    if (best && this.showsProcess(best)) labels.push(this.labelOf(best, "process"));
    return this.follow(labels.reverse());
  }

  /**
   * The part of a box's weight that some sums by node have.
   * @param {Box} box
   * @param {{self: Float64Array, total: Float64Array}} sums
   */
  weightIn(box, { self, total }) {
    if (this.inverted && box.parent) return box.leaves.reduce((sum, leaf) => sum + self[leaf], 0);
    return box.nodes.reduce((sum, node) => sum + total[node], 0);
  }
}

/**
 * From the root to the box.
 * @param {Box} box
 */
export function pathTo(box) {
  const path = [box];
  for (let above = box.parent; above; above = above.parent) path.push(above);
  return path.reverse();
}
