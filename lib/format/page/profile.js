// The profile that html.c wrote into the page, and the sums over a selection of it. Times are microseconds.
// Names are numbers in `strings`. Those of frames are called labels, and two labels may read the same.

/**
 * @typedef {{id: number, isStandIn: boolean, name: number, pool: number, process: number}} Thread
 * @typedef {{stack: number[], marked: number}} Stack Leaf first, with 0 for frames left out.
 * @typedef {Stack & {thread: number, threadName: number, start: number, duration: number, atLeast: boolean,
 *   cause: string, where: number, lock: number}} Stall
 * @typedef {Stack & {weight: number, summary: number}} LockStack
 * @typedef {{name: number, weight: number, holders: LockStack[], waiters: LockStack[]}} Lock
 * @typedef {{label: number, path: number, isNewer: boolean, lines: number[][]}} Excerpt
 *   A line is its number, self, total and text.
 * @typedef {{unit: string, scales: number[], totals: number[]}} Comparison For the runs before and after.
 * @typedef {{from: number, to: number}} TimeRange
 * @typedef {{weight: number, before: number}} Amount In a comparison, `before` is the first run's part of it.
 * @typedef {{label: number, shade: number, self: Amount, total: Amount}} FunctionRow
 *
 * @typedef {object} ProfileData
 * @property {string} title
 * @property {string[]} facts
 * @property {Comparison | null} comparison
 * @property {number} started Milliseconds since 1970, or 0.
 * @property {boolean} timed
 * @property {number} from
 * @property {number} to
 * @property {number} period The time that a weight of 1 stands for; 0 where weights are not time.
 * @property {string} noun What weights count.
 * @property {boolean} wall
 * @property {boolean} hasSplit Whether there is a runtime, so that the activities say something.
 * @property {string} grouping Of threads, at first.
 * @property {boolean} mergesThreads Under a process too.
 * @property {string[]} activities
 * @property {string[]} strings
 * @property {number[]} functions For each label: module, file, the label of its short name, and origin.
 * @property {number[]} nodes The call tree, parents first: depth, label and shade.
 * @property {Thread[]} threads One for each node at depth 1.
 * @property {number[]} runs Node, weight, activity, time of the first sample, and time from that to the last.
 *   In a comparison, the activity is 0 for the run before and 1 for the run after.
 * @property {Stall[]} stalls
 * @property {number} unlistedStalls
 * @property {Lock[]} locks
 * @property {Excerpt[]} sources
 */

export const SHADES = ["native", "managed", "inlined", "waiting", "other", "kernel", "subject"];
export const ACTIVITY_COLOURS = ["managed", "jit", "gc", "native", "idle"];
export const RUN_FIELDS = 5;
const FUNCTION_FIELDS = 4;

export class Profile {
  /**
   * @param {ProfileData} data
   * @param {ArrayLike<number>} nodes The data's own, or those left by a filter.
   * @param {Int32Array | null} moved Where a filter put the samples of each of the data's nodes; -1 for nowhere.
   */
  constructor(data, nodes = data.nodes, moved = null) {
    const size = nodes.length / 3;
    this.data = data;
    this.size = size;
    this.moved = moved;
    this.labelCount = data.functions.length / FUNCTION_FIELDS;
    this.depth = new Int32Array(size).map((_, node) => nodes[3 * node]);
    this.label = new Int32Array(size).map((_, node) => nodes[3 * node + 1]);
    this.shade = new Uint8Array(size).map((_, node) => nodes[3 * node + 2]);
    this.parent = new Int32Array(size);
    this.thread = new Int32Array(size);
    /** One past each node's last descendant. */
    this.end = new Int32Array(size).map((_, node) => node + 1);
    const path = [0];
    for (let node = 1, thread = -1; node < size; node++) {
      path[this.depth[node]] = node;
      this.parent[node] = path[this.depth[node] - 1];
      this.thread[node] = this.depth[node] === 1 ? ++thread : thread;
    }
    for (let node = size - 1; node > 0; node--) {
      this.end[this.parent[node]] = Math.max(this.end[this.parent[node]], this.end[node]);
    }
  }

  /** @param {number} label */
  functionOf(label) {
    const { functions, strings } = this.data;
    const at = label * FUNCTION_FIELDS;
    return {
      name: strings[label],
      module: strings[functions[at]],
      file: strings[functions[at + 1]],
      shortLabel: functions[at + 2],
      origin: functions[at + 3],
    };
  }

  /** @param {number} label */
  placeOf(label) {
    const { module, file } = this.functionOf(label);
    return [module, file].filter(Boolean).join(", ");
  }

  /** @param {(label: number) => boolean} test */
  markLabels(test) {
    return new Uint8Array(this.labelCount).map((_, label) => Number(test(label)));
  }
}

/**
 * How many of a run's samples come before a time, taking them as evenly spaced.
 * @param {number} time From the run's first sample.
 * @param {number} span
 * @param {number} weight
 */
function samplesBefore(time, span, weight) {
  if (time <= 0) return 0;
  return time > span ? weight : Math.ceil((time / span) * (weight - 1));
}

/**
 * Adds each node's weight to those of the nodes above it.
 * @param {Profile} profile
 * @param {Float64Array} self
 */
export function sumUp(profile, self) {
  const total = self.slice();
  for (let node = total.length - 1; node > 0; node--) total[profile.parent[node]] += total[node];
  return total;
}

/** The samples of a time range and a thread. */
export class Slice {
  /**
   * @param {Profile} profile
   * @param {TimeRange | null} range
   * @param {number} thread -1 for all.
   */
  constructor(profile, range, thread) {
    const { runs, activities, comparison } = profile.data;
    const { from, to } = range ?? { from: 0, to: Infinity };
    const { moved } = profile;
    this.profile = profile;
    this.self = new Float64Array(profile.size);
    this.selfBefore = new Float64Array(comparison ? profile.size : 0);
    this.byActivity = activities.map(() => 0);
    for (let at = 0; at < runs.length; at += RUN_FIELDS) {
      const node = moved ? moved[runs[at]] : runs[at];
      if (node < 0 || (thread >= 0 && profile.thread[node] !== thread)) continue;
      const weight = runs[at + 1], first = runs[at + 3], span = runs[at + 4];
      const inside = samplesBefore(to - first, span, weight) - samplesBefore(from - first, span, weight);
      this.self[node] += inside;
      this.byActivity[runs[at + 2]] += inside;
      if (comparison && !runs[at + 2]) this.selfBefore[node] += inside;
    }
    this.total = sumUp(profile, this.self);
    this.totalBefore = sumUp(profile, this.selfBefore);
    this.weight = this.total[0];
  }

  /**
   * @param {Amount} amount
   * @param {number} node
   */
  addSelf(amount, node) {
    amount.weight += this.self[node];
    if (this.selfBefore.length) amount.before += this.selfBefore[node];
  }

  /**
   * @param {Amount} amount
   * @param {number} node
   */
  addTotal(amount, node) {
    amount.weight += this.total[node];
    if (this.totalBefore.length) amount.before += this.totalBefore[node];
  }

  /**
   * Sums nodes into rows. A sample counts once in a row, however often it recurses.
   * @param {(node: number) => number} shownFor The node whose label names the row that this one adds to; or 0.
   */
  sumRows(shownFor) {
    const { size, label, shade, end, depth, data } = this.profile;
    /** @type {Map<number, FunctionRow>} */
    const rows = new Map();
    const countedUntil = new Int32Array(data.strings.length);
    for (let node = 1; node < size; node++) {
      const shown = this.total[node] && shownFor(node);
      if (!shown) continue;
      const key = depth[shown] > 1 ? label[shown] : data.threads[this.profile.thread[shown]].name;
      let row = rows.get(key);
      if (!row) {
        row = { label: key, shade: shade[shown], self: { weight: 0, before: 0 }, total: { weight: 0, before: 0 } };
        rows.set(key, row);
      }
      this.addSelf(row.self, node);
      if (depth[node] === 1) {
        this.addSelf(row.total, node);
      } else if (node >= countedUntil[key]) {
        this.addTotal(row.total, node);
        countedUntil[key] = end[node];
      }
    }
    return [...rows.values()];
  }

  /** A sample with no frames goes under its thread. */
  functions() {
    return this.sumRows((node) => (this.profile.depth[node] > 1 || this.self[node] ? node : 0));
  }

  /** @param {number} wanted A label. */
  callersOf(wanted) {
    const { label, parent, depth } = this.profile;
    return this.sumRows((node) => (depth[node] > 1 && label[node] === wanted ? parent[node] : 0));
  }

  /** @param {number} wanted A label. */
  calleesOf(wanted) {
    const { label, parent, depth } = this.profile;
    return this.sumRows((node) => (depth[node] > 2 && label[parent[node]] === wanted ? node : 0));
  }
}
