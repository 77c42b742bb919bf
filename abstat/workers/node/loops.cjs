// The timing loops, and warming a row until V8 has compiled it.
"use strict";

const fs = require("node:fs");
const v8 = require("node:v8");

// Held from the start, since a benchmark may install fake timers.
const now = performance.now.bind(performance);
const cpuUsage = process.cpuUsage.bind(process);
const { setImmediate } = globalThis;
const nextTick = process.nextTick.bind(process);

const WARMING_BLOCK = 0.002; // seconds
const SHORTEST_WINDOW = 0.01; // seconds of blocks whose mean speed is compared with the best
const WINDOW_SHARE = 0.25; // of the warm-up so far, since compiling pauses grow ever rarer
const STILL_FASTER = 0.75; // times the best window so far. The machine alone drifts by a fifth.
const STILL_COMPILING = 100e3; // bytes of code a second, which take about 2% of that second
const LEAST_COMPILED = 12e3; // bytes in a window; the worker's own functions give less
const TRIAL_PATIENCE = 0.15; // seconds, at least, for which a first worker must not change
const WARMING_STEPS = 10;
const WARMING_PATIENCE = 4; // times the seconds that the first worker needed
const FEWEST_WINDOWS = 6; // so that a slow kernel has the chance to settle

/** Resolves once every promise that needs no timer or I/O has run, awaited or not. */
const microtasksDone = () => new Promise(nextTick);

/** Resolves once the request that has woken this code is over. Until then, it prevents a fork. */
const requestOver = () => new Promise((resolve) => setImmediate(resolve));

function cpuSeconds() {
  const { user, system } = cpuUsage();
  return (user + system) / 1e6;
}

/** Times some calls, and waits for nothing. */
function loop(call, calls) {
  const cpuStart = cpuSeconds();
  const start = now();
  for (let made = 0; made < calls; made++) {
    call();
  }
  const wall = (now() - start) / 1e3;
  return { wall, cpu: cpuSeconds() - cpuStart };
}

/** Times some calls. Waiting for microtasks takes microseconds, so not every row is made to. */
async function waitingLoop(call, calls, waitsForMicrotasks) {
  const cpuStart = cpuSeconds();
  const start = now();
  for (let made = 0; made < calls; made++) {
    const result = call();
    if (typeof result === "object" && typeof result?.then === "function") {
      await result;
    }
  }
  if (waitsForMicrotasks) {
    await microtasksDone();
  }
  const wall = (now() - start) / 1e3;
  return { wall, cpu: cpuSeconds() - cpuStart };
}

// Left unoptimised, a loop cannot inline the row. So the row must really make its result on every
// call, and the compiler can neither delete that work nor move it out of the loop.
[loop, waitingLoop].forEach(new Function("loop", "%NeverOptimizeFunction(loop)"));

/** The seconds for which this thread has waited for a core, as Linux counts them. */
function queuedSeconds() {
  return fs.readFileSync("/proc/thread-self/schedstat", "latin1").split(" ")[1] / 1e9;
}

/** Calls a row for about this many seconds, in blocks that start at this many calls. */
function* warmFor(row, length, firstCalls) {
  const window = { length: 0, seconds: 0, made: 0, calls: firstCalls };
  while (window.length < length) {
    const start = now();
    const { wall, cpu } = yield* row.time(window.calls);
    const untimed = row.isFresh ? (now() - start) / 1e3 - wall : 0;
    // CPU time, where it computes, since a neighbour's time does not warm it.
    const seconds = Math.max(row.isAsync ? wall : Math.min(wall, cpu), 1e-6);
    window.length += seconds + untimed;
    window.seconds += seconds;
    window.made += window.calls;
    const fitting = Math.round((window.calls * WARMING_BLOCK) / (seconds + untimed));
    window.calls = Math.max(1, Math.min(8 * window.calls, fitting));
  }
  return { ...window, perCall: window.seconds / window.made };
}

function compiledBytes() {
  const spaces = v8.getHeapSpaceStatistics();
  return spaces.find(({ space_name: name }) => name === "code_space").space_used_size;
}

/**
 * Calls a row until it has stopped getting faster and V8 has stopped compiling it, and then
 * for as long again, to be sure.
 *
 * Speed alone would mislead: while V8 compiles, a row is slower than it was at first.
 */
function* findWarmup(row, mostSeconds) {
  let calls = 1;
  let made = 0;
  let madeAtChange = 0;
  let best = Infinity;
  let age = 0;
  let fasterAt = 0;
  let changedAt = 0;
  let compiled = compiledBytes();
  for (let windows = 1; age < mostSeconds || windows <= FEWEST_WINDOWS; windows++) {
    const window = yield* warmFor(row, Math.max(SHORTEST_WINDOW, WINDOW_SHARE * age), calls);
    const compiledBefore = compiled;
    compiled = compiledBytes();
    age += window.length;
    calls = window.calls;
    made += window.made;
    if (window.perCall < STILL_FASTER * best) {
      best = window.perCall;
      fasterAt = age;
    }
    const material = Math.max(LEAST_COMPILED, STILL_COMPILING * window.length);
    if (fasterAt === age || compiled - compiledBefore > material) {
      changedAt = age;
      madeAtChange = made;
    } else if (age >= changedAt + Math.max(changedAt, TRIAL_PATIENCE)) {
      break;
    }
  }
  // One that calls `new Function` compiles for ever, and has settled all the same.
  return { warmup: changedAt, warmup_calls: madeAtChange, unsettled: fasterAt === age };
}

/**
 * Makes so many calls, and a few more while V8 is still compiling. Sides that make the same calls
 * meet their collections at the same places. A far slower side stops at a multiple of the `seconds`.
 */
function* warmUp(row, calls, seconds) {
  const step = Math.ceil(calls / WARMING_STEPS);
  const ownTime = () => now() / 1e3 - queuedSeconds();
  const deadline = ownTime() + WARMING_PATIENCE * seconds;
  let isCompiling = false;
  for (let made = 0, next = 1; ownTime() < deadline; next = Math.min(2 * next, step)) {
    if (made >= calls && (!isCompiling || made >= 2 * calls)) {
      return;
    }
    const compiled = compiledBytes();
    yield* row.time(next);
    made += next;
    isCompiling = compiledBytes() - compiled > LEAST_COMPILED;
  }
}

module.exports = { cpuSeconds, findWarmup, loop, now, requestOver, waitingLoop, warmUp };
