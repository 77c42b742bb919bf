// Where a row's calls spend their time, by V8's sampling profiler.
"use strict";

const fs = require("node:fs");
const { SourceMap } = require("node:module");
const path = require("node:path");
const { isAbstats } = require("./channel.cjs");
const { Inspector, pathOf } = require("./inspector.cjs");

const INTERVAL = 250; // microseconds between samples
const LOOPS = new Set(["loop", "waitingLoop"]);
const OUTSIDE = "[the loop, and built-ins that it calls]";
const COLLECTOR = "[garbage collector]";

const inspector = new Inspector();
const sourceMaps = new Map(); // by file

/** The map that a build has left beside a file, if there is one. */
function sourceMapOf(file) {
  if (!sourceMaps.has(file)) {
    const text = fs.existsSync(`${file}.map`) && fs.readFileSync(`${file}.map`, "utf8");
    sourceMaps.set(file, text && new SourceMap(JSON.parse(text)));
  }
  return sourceMaps.get(file);
}

/** A frame's file and function, as the source has them. */
function asWritten({ url, functionName, lineNumber, columnNumber }) {
  const file = pathOf(url);
  // A frame is at the function's parameters, and its name comes just before those.
  const entry = (sourceMapOf(file) || null)?.findEntry(lineNumber, Math.max(0, columnNumber - 1));
  if (!entry?.originalSource) {
    return [file, functionName];
  }
  const name = functionName && (entry.name ?? functionName);
  return [path.resolve(path.dirname(file), entry.originalSource), name];
}

/** What a report calls a frame. A built-in, or a callback in its caller's file, is the caller. */
function titleOf(frame, caller) {
  if (frame.functionName === "(garbage collector)") {
    return COLLECTOR;
  }
  if (!frame.url || frame.url.startsWith("node:") || isAbstats(frame.url)) {
    return caller;
  }
  const [file, name] = asWritten(frame);
  const place = path.relative(process.cwd(), file).replace(/.*node_modules\//, "");
  if (!name && caller.startsWith(`${place}:`)) {
    return caller;
  }
  return `${place}:${name || "(anonymous)"}`;
}

/** The samples in each function, and those in it or in anything that it calls. */
function countSamples(nodes) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const own = new Map();
  const withCallees = new Map();
  const add = (counts, title, samples) => counts.set(title, (counts.get(title) ?? 0) + samples);
  const waiting = [{ node: nodes[0], callers: [], isTimed: false }];
  while (waiting.length > 0) {
    const { node, callers, isTimed: isInLoop } = waiting.pop();
    const { callFrame: frame, hitCount: samples = 0, children = [] } = node;
    const title = titleOf(frame, callers.at(-1) ?? OUTSIDE);
    const isTimed = isInLoop || (isAbstats(frame.url) && LOOPS.has(frame.functionName));
    const stack = title === OUTSIDE ? callers : [...callers, title];
    if (samples && (isTimed || title !== OUTSIDE)) {
      add(own, title, samples);
      new Set(stack).forEach((caller) => add(withCallees, caller, samples));
    }
    for (const id of children) {
      waiting.push({ node: byId.get(id), callers: stack, isTimed });
    }
  }
  return { own, withCallees };
}

/** Runs the steps that time a block, and gives the reply to `profile`. */
function* profiled(timing) {
  inspector.ask("Profiler.enable");
  inspector.ask("Profiler.setSamplingInterval", { interval: INTERVAL });
  inspector.ask("Profiler.start");
  const timed = yield* timing;
  const { own, withCallees } = countSamples(inspector.ask("Profiler.stop").profile.nodes);
  const all = [...own.values()].reduce((sum, samples) => sum + samples, 0);
  const inSeconds = (counts) =>
    Object.fromEntries([...counts].map(([title, samples]) => [title, (timed.cpu * samples) / all]));
  return { ...timed, functions: inSeconds(own), callers: inSeconds(withCallees) };
}

module.exports = { profiled };
