// A cold run: what a row's first call costs, executes and returns, where nothing has run before.
"use strict";

const fs = require("node:fs");
const { isAbstats } = require("./channel.cjs");
const { Inspector } = require("./inspector.cjs");
const { cpuSeconds } = require("./loops.cjs");
const { Outliner } = require("./outline.cjs");

const LONGEST_LINE = 200; // characters by which a line is known
const PARAMETERS = /^[^(=]*\(([^)]*)\)|^([\w$]+)\s*=>/;

let inspector;

/** V8 counts the blocks only of functions that it compiles after this. */
function startCounting() {
  inspector = new Inspector();
  inspector.ask("Profiler.enable");
  inspector.ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
}

const takeCounts = () => inspector.ask("Profiler.takePreciseCoverage").result;

/** How often each line of a function ran. `others` are its script's other functions' ranges. */
function linesOf(source, ranges, others) {
  const [{ startOffset, endOffset }] = ranges;
  const inner = others.filter(
    (each) => each.startOffset > startOffset && each.endOffset <= endOffset,
  );
  const lines = [];
  for (const match of source.slice(startOffset, endOffset).matchAll(/[\w$(].*/g)) {
    const at = startOffset + match.index;
    const holdsLine = (range) => range.startOffset <= at && at < range.endOffset;
    const { count } = ranges.findLast(holdsLine);
    if (count > 0 && !inner.some(holdsLine)) {
      lines.push([match[0].slice(0, LONGEST_LINE), count]);
    }
  }
  return lines;
}

/** Each function's executed lines. */
function workIn(scripts) {
  const work = [];
  for (const script of scripts) {
    if (!script.url || script.url.startsWith("node:") || isAbstats(script.url)) {
      continue;
    }
    const source = inspector.textOf(script);
    const wholes = script.functions.map(({ ranges }) => ranges[0]);
    for (const { functionName: name, ranges } of script.functions) {
      const lines = ranges[0].count > 0 ? linesOf(source, ranges, wholes) : [];
      const [, listed, lone] =
        source.substr(ranges[0].startOffset, LONGEST_LINE).match(PARAMETERS) ?? [];
      const parameters = ["this", ...((listed ?? lone ?? "").match(/[\w$]+/g) ?? [])];
      if (lines.length > 0) {
        work.push({ name, parameters: ranges[0].startOffset > 0 || name ? parameters : [], lines });
      }
    }
  }
  return work;
}

function peakMemory() {
  return 1024 * fs.readFileSync("/proc/self/status", "utf8").match(/VmHWM:\s*(\d+)/)[1];
}

/** The reply to `try` with `cold`. `loading` is the CPU time that a parent has taken. */
function* coldRun(row, request, loading = 0) {
  const counted = request.counts && inspector ? takeCounts : () => null;
  const cold = { set_up: loading + cpuSeconds() };
  const earlier = counted();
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
    // Only the scripts of the first call can have done that call's work earlier.
    const used = new Set(first.map(({ scriptId }) => scriptId));
    cold.earlier_work = workIn(earlier.filter(({ scriptId }) => used.has(scriptId)));
    Object.assign(cold, { first_work: workIn(first), later_work: workIn(later) });
  }
  return { cold, value: request.keep_value ? answer : null };
}

module.exports = { coldRun, startCounting };
