// The views that html.c has worked out for the whole profile: source lines, stalls and locks.

import { appendElement, byId } from "./dom.js";
import { formatCount, formatDuration, formatShare } from "./text.js";

/** @import {Excerpt, ProfileData, Stack, Stall} from "./profile.js" */

/**
 * @param {HTMLElement} parent
 * @param {string[]} headings
 */
function appendTable(parent, headings) {
  const table = appendElement(parent, "table");
  const row = appendElement(appendElement(table, "thead"), "tr");
  for (const text of headings) appendElement(row, "th", "", text);
  return appendElement(table, "tbody");
}

/**
 * A line that opens to show the stack.
 * @param {HTMLElement} parent
 * @param {ProfileData} data
 * @param {number} summary
 * @param {Stack} stack
 */
function appendStack(parent, { strings }, summary, { stack, marked }) {
  const details = appendElement(parent, "details");
  appendElement(details, "summary", "", strings[summary] || "(no name)").title = strings[summary];
  details.addEventListener("toggle", () => {
    const lines = stack.map((name, index) => `${index === marked ? "*" : " "} ${strings[name] || "…"}`);
    if (!details.querySelector("pre")) appendElement(details, "pre", "", lines.join("\n"));
  });
}

/** @param {Stall} stall */
export function formatStallLength({ atLeast, duration }) {
  return `${atLeast ? "at least " : ""}${formatDuration(duration)}`;
}

/**
 * @param {ProfileData} data
 * @param {(stall: Stall) => void} onChoose
 */
export function listStalls(data, onChoose) {
  const view = byId("stall-list");
  const more = data.unlistedStalls ? ` ${formatCount(data.unlistedStalls)} later ones are not listed.` : "";
  appendElement(view, "p", "note", `Longest first. Choose a time to see that stall's flame graph.${more}`);
  const body = appendTable(view, ["At", "Duration", "Cause", "In", "Thread"]);
  for (const stall of [...data.stalls].sort((a, b) => b.duration - a.duration)) {
    const row = appendElement(body, "tr");
    const time = appendElement(appendElement(row, "td", "action"), "button", "", `${(stall.start / 1e6).toFixed(3)} s`);
    time.addEventListener("click", () => onChoose(stall));
    appendElement(row, "td", "", formatStallLength(stall));
    appendElement(row, "td", "", stall.cause).title = data.strings[stall.lock];
    appendStack(appendElement(row, "td", "name"), data, stall.where, stall);
    appendElement(row, "td", "where", data.strings[stall.threadName]);
  }
}

/** @param {ProfileData} data */
export function listLocks(data) {
  const view = byId("lock-list");
  appendElement(view, "p", "note", "The time that threads spent waiting for each lock, in the whole profile.");
  for (const lock of data.locks) {
    appendElement(view, "h2", "", `${data.strings[lock.name]}: ${formatDuration(lock.weight * data.period)}`);
    const body = appendElement(appendElement(view, "table"), "tbody");
    for (const stack of [...lock.holders, ...lock.waiters]) {
      const row = appendElement(body, "tr");
      appendElement(row, "td", "count", formatDuration(stack.weight * data.period));
      appendElement(row, "td", "role", lock.holders.includes(stack) ? "held in" : "wanted in");
      appendStack(appendElement(row, "td", "name"), data, stack.summary, stack);
    }
  }
}

/**
 * @param {ProfileData} data
 * @param {Excerpt[]} excerpts
 * @param {number} whole The profile's weight.
 */
export function listSource(data, excerpts, whole) {
  const view = byId("source-lines");
  view.replaceChildren();
  const note = excerpts.length
    ? "Lines count the whole profile, whatever is selected or filtered here."
    : "Its source was not at hand when this page was made.";
  appendElement(view, "p", "note", note);
  for (const { path, isNewer, lines } of excerpts) {
    const title = `${data.strings[path]}${isNewer ? " (changed since the recording)" : ""}`;
    const body = appendTable(view, ["Self", "Total", "Line", title]);
    const largest = Math.max(...lines.map(([, , total]) => total));
    lines.forEach(([number, self, total, text], index) => {
      const row = appendElement(body, "tr", index && lines[index - 1][0] + 1 < number ? "after-gap" : "");
      for (const weight of [self, total]) {
        const cell = appendElement(row, "td", "share", weight ? formatShare(weight, whole) : "");
        cell.title = formatCount(weight);
      }
      row.style.setProperty("--heat", String(total / largest));
      appendElement(row, "td", "count", String(number));
      appendElement(row, "td", "code", data.strings[text]);
    });
  }
}
