// Waits under optimised code that V8 discards while it is in a call. Needs --allow-natives-syntax, and
// the argument Function or Maglev, for the compiler.
'use strict';

const fs = require('fs');

function wait(isTime) {
  if (!isTime) return;
  eval('%DeoptimizeFunction(outer)');
  fs.writeSync(1, 'ready\n');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function inlined(isTime) {
  wait(isTime);
  return 1;
}

function outer(isTime) {
  return inlined(isTime) + 1;
}

eval('%NeverOptimizeFunction(wait); %PrepareFunctionForOptimization(outer); %PrepareFunctionForOptimization(inlined)');
for (let i = 0; i < 100; i++) outer(false);
eval(`%Optimize${process.argv[2]}OnNextCall(outer)`);
outer(false);
outer(true);
