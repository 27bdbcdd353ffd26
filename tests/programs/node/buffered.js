// V8 buffers its jitdump, so this makes enough other code to push `inner` out before it spends its time there.
'use strict';

// The name is a literal because Node 20 writes garbage for the path of a file that it has loaded.
const inner = require('vm').runInThisContext(
  '(function inner(n) {\n  return n < 2 ? n : inner(n - 1) + inner(n - 2);\n})', { filename: 'inner.js' });

new Function('f', '%PrepareFunctionForOptimization(f); f(9); %OptimizeFunctionOnNextCall(f); f(9)')(inner);
for (let i = 0; i < 2000; i++) new Function(`return ${i}`)();
console.log('ready');
for (;;) inner(25);
