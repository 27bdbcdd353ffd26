// What a search finds, and the samples that have it.

import { compilePattern } from "./filter.js";
import { sumUp } from "./profile.js";

/** @import {Profile, Slice} from "./profile.js" */
/** @typedef {{labels: Uint8Array, threads: boolean[]}} Marks */

/**
 * A query for that function alone.
 * @param {Profile} profile
 * @param {number} label
 */
export function queryFor(profile, label) {
  const { name, module, file } = profile.functionOf(label);
  const hasNamesake = profile.label.some((other) => other !== label && profile.data.strings[other] === name);
  return hasNamesake && (module || file) ? `"${name}" in ${module || file}` : `"${name}"`;
}

/**
 * Finds the functions that hold the text, and the modules and threads that it names. Failing that, it tries a
 * part of a module's or thread's name, and then a regular expression. In double quotes, it is a whole name.
 * @param {Profile} profile
 * @param {string} query
 * @returns {Marks}
 */
export function search(profile, query) {
  const { strings, threads } = profile.data;
  const isFrame = new Uint8Array(profile.labelCount);
  profile.label.forEach((label, node) => (isFrame[label] |= Number(profile.depth[node] > 1)));
  /** @type {(test: (name: string, place: string) => boolean, owns: (name: string) => boolean) => Marks} */
  const mark = (test, owns) => ({
    labels: profile.markLabels((label) => {
      const { name, module, file } = profile.functionOf(label);
      return isFrame[label] > 0 && (test(name, module || file) || (module !== "" && owns(module)));
    }),
    threads: threads.map(({ name, pool, isStandIn }) => !isStandIn && (owns(strings[name]) || owns(strings[pool]))),
  });
  const quoted = /^"(.+)"(?: in (.+))?$/.exec(query);
  if (quoted) {
    const [, whole, home] = quoted;
    const marks = mark((name, place) => name === whole && (!home || place === home), () => false);
    return marks.labels.includes(1) || home ? marks : mark(() => false, (name) => name === whole);
  }
  const text = query.toLowerCase();
  const pattern = compilePattern(query, "i");
  /** @type {Record<string, (name: string) => boolean>} */
  const { holds, names, matches } = {
    holds: (name) => name.toLowerCase().includes(text),
    // "libc" names libc.so.6, and "worker" names worker-3.
    names: (name) => name.toLowerCase().startsWith(text) && !/[a-z]/i.test(name[text.length] ?? ""),
    matches: (name) => pattern !== null && pattern.test(name),
  };
  let marks = mark(holds, names);
  for (const test of [holds, matches]) {
    if (!marks.labels.includes(1) && !marks.threads.includes(true)) marks = mark(test, test);
  }
  return marks;
}

/**
 * For each node, the weight of the samples that end in it, or pass through it, and have a match anywhere.
 * @param {Slice} slice
 * @param {Marks} marks
 */
export function weighMatches(slice, marks) {
  const { size, label, end, depth, thread } = slice.profile;
  const self = new Float64Array(size);
  for (let node = 1; node < size; ) {
    const matches = depth[node] > 1 ? marks.labels[label[node]] : marks.threads[thread[node]];
    if (matches) self.set(slice.self.subarray(node, end[node]), node);
    node = matches ? end[node] : node + 1;
  }
  return { self, total: sumUp(slice.profile, self) };
}
