// Numbers and names for people to read.

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString("en-US");
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} microseconds */
export function formatDuration(microseconds) {
  const milliseconds = microseconds / 1000;
  if (milliseconds < 999.5) return `${Number(milliseconds.toPrecision(3))} ms`;
  return `${(milliseconds / 1000).toFixed(milliseconds < 1e5 ? 2 : 0)} s`;
}

/**
 * Ever shorter forms of a name: whole, without its parameters, without its namespaces, and without its class.
 * In the symbols of precompiled managed code all of those are joined by underscores, so two words are a guess.
 * @param {string} name
 */
function shorterNames(name) {
  const bare = name.replace(/^\(wrapper [\w-]+\) |(?<=.) ?\([^()]*\)( const)?$/g, "");
  const local = bare
    .replace(/^(\w+\.)+(?=[^.:]+(<.*>)?:)|^(\w+::)+(?=\w+(<.*>)?::)/, "")
    .replace(/^([A-Z][A-Za-z]+_){2}(?=[A-Z][A-Za-z\d]+_)/, "…");
  return [name, bare, local, local.replace(/^[^ ]*(<.*>)?:(?=[^:]+$)/, "")];
}

/**
 * The most telling form of a name that fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} width
 */
export function fitName(context, name, width) {
  let text = "";
  let needed = 0;
  for (text of shorterNames(name.slice(0, 1000))) {
    needed = context.measureText(text).width;
    if (needed <= width) return text;
  }
  let length = Math.floor((text.length * width) / needed);
  while (length > 0 && context.measureText(`${text.slice(0, length)}…`).width > width) length--;
  return length > 1 ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : "";
}
