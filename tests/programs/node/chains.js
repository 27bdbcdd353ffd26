// Changes its stack all the time, in fresh closures and fresh code. A function `a_b` is only ever called by `a`.
'use strict';

const kept = [];

function x_p_leaf(i) {
  return { value: i * i, text: `n${i}` };
}

function x_p(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum += x_p_leaf(i).text.length;
  return sum;
}

function x_q(n) {
  return [3, 1, 2, n].sort(function x_q_compare(a, b) { return a - b; }).map(function x_q_each(a) { return a + n; });
}

function x_r(...list) {
  try {
    return x_r_spread(...list, ...list) + /(a|b)+c/.exec('abababababc').index;
  } catch {
    return 0;
  }
}

function x_r_spread(...list) {
  if (list[0] % 1000 === 0) throw new Error('now and then');
  return list.length;
}

function x(n) {
  kept[n % 5000] = x_q(n);
  return x_p(20) + x_r(n, n);
}

function* y_each(n) {
  for (let i = 0; i < n; i++) yield y_each_leaf(i);
}

function y_each_leaf(i) {
  return new Array(20).fill(i);
}

function y(n) {
  let count = 0;
  for (const list of y_each(10)) count += list.length;
  return count + n;
}

/** Code that is soon garbage, so that later code takes its addresses. */
function fresh(name, n) {
  return new Function(`return function ${name}() { let s = ${n}; for (let i = 0; i < 3e4; i++) s ^= i; return s; }`)();
}

function v(n) {
  return fresh('v_new', n)();
}

function w(n) {
  return fresh('w_new', n)();
}

function main(end) {
  for (let n = 1; Date.now() < end; n++) {
    x(n);
    y(n);
    if (n % 200 === 0) v(n) + w(n);
  }
}

console.log('ready');
main(Date.now() + 1000 * Number(process.argv[2]));
