// Each new function moves from the interpreter to baseline code in a loop, which a long way leads up to.
'use strict';

function main() {
  const way = 'if (n < 0) sum++;'.repeat(200);
  for (let n = 1; ; n++) {
    new Function(`return function fresh(n) { let sum = ${n}; ${way} for (let i = 0; i < 5e3; i++) sum ^= i; }`)()(n);
  }
}

console.log('ready');
main();
