// Usage: node read_trace.mjs NODE_MODULES FILE
// Loads a trace with the engine of Chrome's DevTools, and prints each thread's slices and the paired stalls.
import { readFileSync } from "node:fs";

const [modules, path] = process.argv.slice(2);
const { Handlers, Helpers, TraceModel } = await import(`${modules}/@paulirish/trace_engine/models/trace/trace.js`);
(await import(`${modules}/@paulirish/trace_engine/analyze-trace.mjs`)).polyfillDOMRect();

const { traceEvents } = JSON.parse(readFileSync(path, "utf8"));
const model = TraceModel.Model.createWithAllHandlers();
await model.parse(traceEvents);
const describe = ({ name, cat, ts, dur }) => [name, cat, ts / 1000, dur / 1000];
const threads = Handlers.Threads.threadsInTrace(model.parsedTrace().data);
const stalls = Helpers.Trace.createMatchedSortedSyntheticEvents(traceEvents.filter(({ cat }) => cat === "stall"));
console.log(JSON.stringify({
  threads: Object.fromEntries(threads.map(({ name, entries }) => [name, entries.map(describe)])),
  stalls: stalls.map(describe),
}));
