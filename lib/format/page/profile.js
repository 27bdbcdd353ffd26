// The profile that html.c wrote into the page, and the sums over a selection of it. Times are microseconds.

/**
 * @typedef {{name: number, id: number}} Thread
 * @typedef {{thread: number, start: number, duration: number, cause: string, where: string}} Stall
 * @typedef {{from: number, to: number}} TimeRange
 * @typedef {{label: number, shade: number, self: number, total: number}} FunctionRow
 *
 * @typedef {object} ProfileData
 * @property {string} title
 * @property {string[]} facts
 * @property {number} started Milliseconds since 1970, or 0.
 * @property {number} from
 * @property {number} to
 * @property {number} period 0 where the profile has no times.
 * @property {boolean} wall
 * @property {boolean} mono
 * @property {string[]} activities
 * @property {string[]} strings
 * @property {number[]} places For each label, the string that says where its function is.
 * @property {number[]} nodes The call tree, parents first: depth, label and shade.
 * @property {Thread[]} threads One for each node at depth 1.
 * @property {number[]} runs Node, weight, activity, time of the first sample, and time from that to the last.
 * @property {Stall[]} stalls
 */

export const SHADES = ["native", "managed", "inlined", "waiting", "other"];
export const ACTIVITY_COLOURS = ["managed", "jit", "gc", "native", "idle"];
export const RUN_FIELDS = 5;

export class Profile {
  /** @param {ProfileData} data */
  constructor(data) {
    const size = data.nodes.length / 3;
    this.data = data;
    this.size = size;
    this.depth = new Int32Array(size).map((_, node) => data.nodes[3 * node]);
    this.label = new Int32Array(size).map((_, node) => data.nodes[3 * node + 1]);
    this.shade = new Uint8Array(size).map((_, node) => data.nodes[3 * node + 2]);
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

  /**
   * Marks the labels that hold the text. Where none does, the text is tried as a regular expression.
   * In double quotes, it must be the whole label.
   * @param {string} query
   */
  search(query) {
    const { strings, places } = this.data;
    /** @param {(name: string) => boolean} test */
    const mark = (test) => Uint8Array.from(places, (_, label) => Number(test(strings[label])));
    if (/^".+"$/.test(query)) return mark((name) => name === query.slice(1, -1));
    const text = query.toLowerCase();
    const marks = mark((name) => name.toLowerCase().includes(text));
    if (marks.includes(1)) return marks;
    try {
      const pattern = new RegExp(query, "i");
      return mark((name) => pattern.test(name));
    } catch {
      return marks;
    }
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

/** The samples of a time range and a thread. */
export class Slice {
  /**
   * @param {Profile} profile
   * @param {TimeRange | null} range
   * @param {number} thread -1 for all.
   */
  constructor(profile, range, thread) {
    const { runs, activities } = profile.data;
    const { from, to } = range ?? { from: 0, to: Infinity };
    this.profile = profile;
    this.self = new Float64Array(profile.size);
    this.byActivity = activities.map(() => 0);
    for (let at = 0; at < runs.length; at += RUN_FIELDS) {
      if (thread >= 0 && profile.thread[runs[at]] !== thread) continue;
      const weight = runs[at + 1], first = runs[at + 3], span = runs[at + 4];
      const inside = samplesBefore(to - first, span, weight) - samplesBefore(from - first, span, weight);
      this.self[runs[at]] += inside;
      this.byActivity[runs[at + 2]] += inside;
    }
    this.total = this.self.slice();
    for (let node = profile.size - 1; node > 0; node--) this.total[profile.parent[node]] += this.total[node];
    this.weight = this.total[0];
  }

  /**
   * The samples with a marked frame anywhere on the stack.
   * @param {Uint8Array} marks
   */
  matchedWeight(marks) {
    const { size, label, end, depth } = this.profile;
    let weight = 0;
    for (let node = 1; node < size; ) {
      const matches = depth[node] > 1 && marks[label[node]];
      if (matches) weight += this.total[node];
      node = matches ? end[node] : node + 1;
    }
    return weight;
  }

  /** A sample counts once in a total, however often it recurses. One with no frames goes under its thread. */
  functions() {
    const { size, label, shade, end, depth, data } = this.profile;
    /** @type {Map<number, FunctionRow>} */
    const rows = new Map();
    const countedUntil = new Int32Array(data.strings.length);
    for (let node = 1; node < size; node++) {
      const total = depth[node] > 1 ? this.total[node] : this.self[node];
      if (!total) continue;
      const row = rows.get(label[node]) ?? { label: label[node], shade: shade[node], self: 0, total: 0 };
      rows.set(row.label, row);
      row.self += this.self[node];
      if (node < countedUntil[row.label]) continue;
      row.total += total;
      if (depth[node] > 1) countedUntil[row.label] = end[node];
    }
    return [...rows.values()];
  }
}
