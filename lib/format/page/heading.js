// The lines above the views, and the legend below them.

import { byId, element } from "./dom.js";
import { ACTIVITY_COLOURS, SHADES } from "./profile.js";
import { formatShare } from "./text.js";

/** @import {Profile, Slice} from "./profile.js" */

/**
 * @param {string} tag
 * @param {string} text
 * @param {string} colour
 */
function swatch(tag, text, colour) {
  return element(tag, text, { "--swatch": `var(--${colour})` });
}

/** @param {Profile} profile */
export function showHeading({ data, shade }) {
  const { title, facts, started, comparison } = data;
  const date = started ? [new Date(started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })] : [];
  document.title = `${title} – unspool`;
  byId("title").textContent = byId("title").title = title;
  const note = comparison ? ["A box is as wide as both runs together. Its colour is the change."] : [];
  byId("facts").textContent = [...facts, ...date, ...note].filter(Boolean).join(comparison ? "\n" : "  ·  ");
  const shades = SHADES.filter((name, index) => name !== "other" && shade.includes(index));
  const legend = comparison ? ["less", "same", "more"] : shades;
  byId("shade-legend").replaceChildren(...legend.map((name) => swatch("li", name, name)));
}

/** @param {Slice} slice */
export function showSplit({ byActivity, weight, profile }) {
  const { activities, hasSplit } = profile.data;
  const present = activities.map((_, activity) => activity).filter((activity) => byActivity[activity]);
  byId("split").hidden = !hasSplit;
  byId("split-bar").replaceChildren(
    ...present.map((activity) => {
      const part = swatch("span", "", ACTIVITY_COLOURS[activity]);
      part.style.flex = String((100 * byActivity[activity]) / weight);
      return part;
    }),
  );
  const items = present.map((activity) => {
    const text = `${formatShare(byActivity[activity], weight)} ${activities[activity]}`;
    return swatch("li", text, ACTIVITY_COLOURS[activity]);
  });
  // The line keeps its height, or the timeline would jump under a drag.
  byId("split-legend").replaceChildren(...(items.length ? items : [element("li", "no samples")]));
}
