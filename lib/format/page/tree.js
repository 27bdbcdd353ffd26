// The tree that the flame graph shows. A box works out its children when it is first drawn wide enough,
// because a whole inverted tree can be the square of the profile's size.

/** @import {Slice} from "./profile.js" */

/**
 * @typedef {object} Box
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} label
 * @property {number} shade
 * @property {boolean} isFrame
 * @property {number} weight
 * @property {Map<number, number>} members The profile's nodes that it stands for, and their weights.
 * @property {Box[] | null} children Heaviest first.
 */

export class BoxTree {
  /**
   * @param {Slice} slice
   * @param {boolean} inverted
   * @param {string} grouping Of threads: "name", "apart" or "merged".
   */
  constructor(slice, inverted, grouping) {
    this.slice = slice;
    this.profile = slice.profile;
    this.inverted = inverted;
    this.grouping = grouping;
    this.root = this.createBox(null, 0);
    this.root.weight = slice.weight;
    this.root.members.set(0, slice.weight);
  }

  /** @param {number} node */
  labelOf(node) {
    const { depth, label, thread, data } = this.profile;
    return depth[node] === 1 && this.grouping === "name" ? data.threads[thread[node]].name : label[node];
  }

  /**
   * @param {Box | null} parent
   * @param {number} node
   * @returns {Box}
   */
  createBox(parent, node) {
    return {
      parent,
      depth: parent ? parent.depth + 1 : 0,
      label: this.labelOf(node),
      shade: this.profile.shade[node],
      isFrame: this.profile.depth[node] > 1,
      weight: 0,
      members: new Map(),
      children: null,
    };
  }

  /**
   * @param {number} node
   * @param {(node: number, weight: number) => void} add
   */
  addCallees(node, add) {
    const { end } = this.profile;
    for (let child = node + 1; child < end[node]; child = end[child]) {
      if (node === 0 && this.grouping === "merged") this.addCallees(child, add);
      else add(child, this.slice.total[child]);
    }
  }

  /**
   * @param {number} node
   * @param {number} weight
   * @param {(node: number, weight: number) => void} add
   */
  addCallers(node, weight, add) {
    const { depth, parent } = this.profile;
    if (node === 0) this.slice.self.forEach((self, leaf) => add(leaf, self));
    else if (depth[node] > (this.grouping === "merged" ? 2 : 1)) add(parent[node], weight);
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    /** @type {Map<number, Box>} */
    const byLabel = new Map();
    /** @type {(node: number, weight: number) => void} */
    const add = (node, weight) => {
      if (!weight) return;
      const child = byLabel.get(this.labelOf(node)) ?? this.createBox(box, node);
      byLabel.set(child.label, child);
      child.weight += weight;
      child.members.set(node, (child.members.get(node) ?? 0) + weight);
    };
    for (const [node, weight] of box.members) {
      if (this.inverted) this.addCallers(node, weight, add);
      else this.addCallees(node, add);
    }
    box.members.clear();
    const { strings } = this.profile.data;
    box.children = [...byLabel.values()];
    box.children.sort((a, b) => b.weight - a.weight || (strings[a.label] < strings[b.label] ? -1 : 1));
    return box.children;
  }

  /**
   * The box that has the same place as one of another tree, or the nearest above that place.
   * @param {Box} other
   */
  counterpartOf(other) {
    let box = this.root;
    for (const { label } of pathTo(other).slice(1)) {
      const child = this.childrenOf(box).find((candidate) => candidate.label === label);
      if (!child) break;
      box = child;
    }
    return box;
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
