// Weights for people to read: counts and shares, or the two sides of a comparison.

import { formatCount, formatDuration, formatShare } from "./text.js";

/** @import {Amount, Comparison, ProfileData} from "./profile.js" */

/**
 * @param {ProfileData} data
 * @param {number} weight
 */
export function formatWeight(data, weight) {
  return `${formatCount(weight)} ${data.noun}${weight === 1 ? "" : "s"}`;
}

/**
 * What it is worth in each run.
 * @param {Comparison} comparison
 * @param {Amount} amount
 */
export function sidesOf({ scales }, { weight, before }) {
  return [before * scales[0], (weight - before) * scales[1]];
}

/**
 * What a box's width follows. In a comparison it is both runs together, so that what has gone shows too.
 * @param {ProfileData} data
 * @param {Amount} amount
 */
export function sizeOf({ comparison }, { weight, before }) {
  return comparison ? before * comparison.scales[0] + (weight - before) * comparison.scales[1] : weight;
}

/**
 * @param {Comparison} comparison
 * @param {Amount} amount
 */
export function changeOf(comparison, amount) {
  const [before, after] = sidesOf(comparison, amount);
  return Math.abs(after - before) <= 1e-9 * before ? 0 : after - before;
}

/**
 * The same tests as in comparison.c.
 * @param {Comparison} comparison
 * @param {Amount} amount
 */
export function isNoise(comparison, amount) {
  const { unit, scales, totals } = comparison;
  const pooled = amount.weight / (totals[0] + totals[1]);
  const variance =
    unit === "%"
      ? 1e4 * pooled * (1 - pooled) * (1 / totals[0] + 1 / totals[1])
      : amount.weight * scales[0] * scales[1];
  const change = changeOf(comparison, amount);
  return change !== 0 && change ** 2 < 1.96 ** 2 * variance;
}

/**
 * From -1 for what has gone to 1 for what is new; 0 where no change can be told.
 * @param {Comparison} comparison
 * @param {Amount} amount
 */
export function growthOf(comparison, amount) {
  const change = changeOf(comparison, amount);
  return !change || isNoise(comparison, amount) ? 0 : change / Math.max(...sidesOf(comparison, amount));
}

/**
 * Before, after and the change.
 * @param {Comparison} comparison
 * @param {Amount} amount
 */
export function formatSides(comparison, amount) {
  const { unit } = comparison;
  /** @param {number} value */
  const format = (value) => {
    if (unit === "%") return `${value.toFixed(1)}%`;
    return unit ? formatDuration(value * 1000) : formatCount(value);
  };
  const change = changeOf(comparison, amount);
  const size = format(Math.abs(change)).replace("%", " points");
  return [...sidesOf(comparison, amount).map(format), change ? `${change > 0 ? "+" : "−"}${size}` : "no change"];
}

/**
 * @param {ProfileData} data
 * @param {Amount} amount
 * @param {number} whole
 */
export function describeAmount(data, amount, whole) {
  const { comparison, period } = data;
  if (comparison) {
    const [before, after, change] = formatSides(comparison, amount);
    return `${before} before, ${after} after, ${change}${isNoise(comparison, amount) ? " (within noise)" : ""}`;
  }
  const time = period ? [formatDuration(amount.weight * period)] : [];
  return [formatWeight(data, amount.weight), formatShare(amount.weight, whole), ...time].join(", ");
}
