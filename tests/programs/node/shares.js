// Divides its time unevenly among three functions, until its input ends.
'use strict';

function spin(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function small() { return spin(1e5) + 1; }
function medium() { return spin(3e5) + 1; }
function large() { return spin(6e5) + 1; }

function turn() {
  for (let i = 0; i < 20; i++) globalThis.sum = small() + medium() + large();
  setImmediate(turn);
}

process.stdin.resume().on('end', () => process.exit());
console.log('ready');
turn();
