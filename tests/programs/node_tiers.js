// Spends its time in outer > middle > inner, which V8 moves through its tiers. Runs for argv[2] seconds.
'use strict';

function inner(n) {
  return n < 2 ? n : inner(n - 1) + inner(n - 2);
}

function middle() {
  let sum = 0;
  for (let i = 0; i < 4; i++) sum += inner(24 + i);
  return sum;
}

function outer(seconds) {
  const end = Date.now() + 1000 * seconds;
  while (Date.now() < end) middle();
}

console.log(process.pid);
outer(Number(process.argv[2]));
