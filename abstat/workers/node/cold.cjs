// A cold run: what a row's first call costs, executes and returns, where nothing has run before.
"use strict";

const fs = require("node:fs");
const { isAbstats } = require("./channel.cjs");
const { Inspector } = require("./inspector.cjs");
const { cpuSeconds } = require("./loops.cjs");
const { Outliner } = require("./outline.cjs");

const LONGEST_KEY = 80; // characters at the start of a block, by which the block is known
const TAKES_NOTHING = /^[^(=]*\(\s*\)/;

let inspector;

/** V8 counts the blocks only of functions that it compiles after this. */
function startCounting() {
  inspector = new Inspector();
  inspector.ask("Profiler.enable");
  inspector.ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
}

const takeCounts = () => inspector.ask("Profiler.takePreciseCoverage").result;

/** How often each block ran, by its text, which an edit elsewhere leaves alone. */
function byText(scripts) {
  const counts = Object.create(null);
  for (const script of scripts) {
    if (!script.url || script.url.startsWith("node:") || isAbstats(script.url)) {
      continue;
    }
    const source = inspector.textOf(script);
    const startOf = (range) =>
      source.slice(range.startOffset, Math.min(range.endOffset, range.startOffset + LONGEST_KEY));
    for (const { ranges } of script.functions) {
      const hasInput = !TAKES_NOTHING.test(startOf(ranges[0]));
      for (const range of ranges.filter(({ count }) => count > 0)) {
        const text = hasInput ? startOf(range) : "";
        counts[text] = (counts[text] ?? 0) + range.count;
      }
    }
  }
  return counts;
}

function peakMemory() {
  return 1024 * fs.readFileSync("/proc/self/status", "utf8").match(/VmHWM:\s*(\d+)/)[1];
}

/** The reply to `try` with `cold`. `loading` is the CPU time that a parent has taken. */
function* coldRun(row, request, loading = 0) {
  const counted = request.counts && inspector ? takeCounts : () => null;
  const cold = { set_up: loading + cpuSeconds() };
  counted();
  const value = yield* row.callFirst({ keepsValue: true, isEndless: request.learnt.endless });
  const first = counted();
  Object.assign(cold, { first: row.firstCall, peak: peakMemory() });
  const outliner = new Outliner(row.canWait);
  const answer = yield* outliner.answer(value);
  Object.assign(cold, { unfinished: outliner.unfinished, finishing: outliner.finishing });
  if (counted()) {
    yield* row.time(1);
    const later = counted();
    inspector.scripts(); // which lets their texts be asked for
    Object.assign(cold, { first_work: byText(first), later_work: byText(later) });
  }
  return { cold, value: request.keep_value ? answer : null };
}

module.exports = { coldRun, startCounting };
