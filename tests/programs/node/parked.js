// Parks the main thread and a worker in stacks that hold every tier. Each prints what V8 itself says of its stack.
// Needs --allow-natives-syntax.
'use strict';
const fs = require('fs');
const vm = require('vm');
const { Worker, isMainThread } = require('worker_threads');

const natives = (call, f) => new Function('f', `return %${call}(f)`)(f);
const cell = new Int32Array(new SharedArrayBuffer(4));
const state = [false];

function park() {
  if (!state[0]) return 0;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.filter((site) => site.getFileName() && !site.isAsync()).map((site) => ({
    name: site.getFunctionName(),
    file: site.getFileName(),
    line: site.getLineNumber(),
    start: site.getEnclosingLineNumber(),
  }));
  fs.writeSync(1, `${JSON.stringify(new Error().stack)}\n`); return Atomics.wait(cell, 0, 0);
}

function innermost(next) {
  return next() + 1;
}

function inlined(next) {
  const one = 1;
  return innermost(next) + one;
}

function optimised(next) {
  return inlined(next) + 1;
}

function baseline(next) {
  let big = 100000;
  big += 1000;
  const result = optimised(next);
  return result + big;
}

class Shape {
  constructor() {
    this.size = [1].map(() => baseline(park));
  }
}

function* größe_函数() {
  yield new Shape();
}

// Its name comes after a table of its many locals, in a script with other line ends that starts at line 11.
const names = Array.from({ length: 90 }, (_, i) => `a${i}`);
const crowded = vm.runInThisContext(
  `\r\n/* \u2028 */\r(function crowded(next) {\n  let ${names};\n  next(() => [${names}]);\n})`,
  { filename: 'made up é.js', lineOffset: 10 });

async function start() {
  await null;
  crowded(() => größe_函数().next());
}

natives('NeverOptimizeFunction', park);
for (const f of [innermost, inlined, optimised]) natives('PrepareFunctionForOptimization', f);
baseline(park);
baseline(park);
natives('OptimizeFunctionOnNextCall', optimised);
baseline(park);
natives('CompileBaseline', baseline);
state[0] = true;
if (isMainThread) new Worker(__filename).on('online', start);
else start();
