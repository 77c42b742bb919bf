// A vitest runner that lists a file's benchmarks, or runs exactly those that are asked for.
//
// It times them as vitest's own runner does, with the project's tinybench. That runner cannot tell
// namesakes apart or be told a time, and it says nothing of a benchmark that throws in its warm-up.

import crypto from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import v8 from "node:v8";
import vm from "node:vm";
import { NodeBenchmarkRunner } from "vitest/runners";
import { getBenchFn, getBenchOptions } from "vitest/suite";

const request = JSON.parse(process.env.ABSTAT_VITEST);

// Held from the start, since a benchmark's file may install fake timers.
const { setTimeout } = globalThis;
const nanoseconds = process.hrtime.bigint;

// For a side that lacks the row, and so never comes. Start-ups differ by less.
const PATIENCE = 1_000_000_000n;
// Two threads that share the work have half each. V8's collector and compiler take less.
const MOSTLY = 0.6;

v8.setFlagsFromString("--expose-gc");
const collectGarbage = vm.runInNewContext("gc");

function report(entry) {
  fs.appendFileSync(request.results, `${JSON.stringify(entry)}\n`);
}

/** Wait until every side that takes turns has reached this row, so that they meet the same drift. */
function meetOtherSides(selector) {
  const { ABSTAT_MEETING_PLACE: folder, ABSTAT_SIDES: sides } = process.env;
  if (!folder) {
    return;
  }
  const arrivals = path.join(folder, crypto.createHash("sha256").update(selector).digest("hex"));
  fs.appendFileSync(arrivals, ".");
  const deadline = nanoseconds() + PATIENCE;
  while (fs.statSync(arrivals).size < Number(sides) && nanoseconds() < deadline) {
    // It spins, since a program that sleeps may not take turns.
  }
}

/** Seconds so far: by the clock, of this thread running or ready, and of CPU time. */
function accounts() {
  const file = "/proc/thread-self/schedstat";
  const schedstat = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "0 0";
  const [ran, waited] = schedstat.split(" ").map(Number);
  const { user, system } = process.cpuUsage();
  return {
    elapsed: Number(nanoseconds()) / 1e9,
    awake: (ran + waited) / 1e9,
    threadCpu: ran / 1e9,
    processCpu: (user + system) / 1e6,
  };
}

/** Whether this thread did the work between two readings, and neither shared it nor awaited it. */
function workedAlone(before, after) {
  const spent = (account) => after[account] - before[account];
  const wasAwake = spent("awake") > MOSTLY * spent("elapsed");
  return wasAwake && spent("threadCpu") > MOSTLY * spent("processCpu");
}

/** Each benchmark within a suite, with the names of the groups around it and its own. */
function* walk(suite, outerTitles, isInSkipped) {
  for (const task of suite.tasks) {
    const titles = [...outerTitles, task.name];
    const skipped = isInSkipped || task.mode === "skip" || task.mode === "todo";
    if (task.type === "suite") {
      yield* walk(task, titles, skipped);
    } else if (task.meta?.benchmark) {
      yield { task, titles, skipped };
    }
  }
}

/** A file's benchmarks, each with a selector that no other in the whole suite has. */
function benchmarksOf(file) {
  const project = file.projectName ?? "";
  const counts = new Map();
  const benchmarks = [];
  for (const benchmark of walk(file, [], false)) {
    const title = benchmark.titles.join(" > ");
    const number = (counts.get(title) ?? 0) + 1;
    counts.set(title, number);
    const selector = JSON.stringify([project, file.name, title, number]);
    benchmarks.push({ ...benchmark, project, title, number, selector });
  }
  return benchmarks;
}

/** A benchmark's own options, with no more time than was asked for. Times are in milliseconds. */
function optionsOf(task) {
  const own = getBenchOptions(task) ?? {};
  const time = Math.min(own.time ?? Infinity, request.milliseconds);
  // tinybench would make at least 15 calls, however slow. Its 100 ms of warm-up stay, for V8.
  return { iterations: 1, warmupIterations: 1, ...own, time, throws: false };
}

export default class Runner extends NodeBenchmarkRunner {
  /** List the benchmarks, if none is asked for. */
  onBeforeRunFiles(files) {
    if (request.selectors) {
      return;
    }
    const pattern = this.config.testNamePattern;
    for (const file of files) {
      for (const { titles, selector, project, title, number, skipped } of benchmarksOf(file)) {
        const isFilteredOut = skipped && pattern && !titles.join(" ").match(pattern);
        if (!isFilteredOut) {
          report({ selector, project, file: file.filepath, title, number, skipped });
        }
      }
    }
  }

  /** Run the benchmarks of this file that are asked for, in the order in which they are written. */
  async runSuite(file) {
    const selectors = new Set(request.selectors);
    for (const { task, selector, skipped } of benchmarksOf(file)) {
      if (selectors.has(selector) && !skipped) {
        report({ selector, ...(await this.measure(task, selector)) });
      }
    }
  }

  /** The mean time of a call, or the error that it threw. */
  async measure(task, selector) {
    const { Bench, Task } = await this.importTinybench();
    const timed = new Task(new Bench(optionsOf(task)), task.name, getBenchFn(task));
    collectGarbage(); // or what earlier rows left would be collected in this one, now and then
    meetOtherSides(selector);
    await timed.warmup();
    await new Promise((resolve) => setTimeout(resolve));
    const before = accounts();
    await timed.run();
    const serial = workedAlone(before, accounts());
    if (timed.result?.error || !timed.result) {
      return { error: String(timed.result?.error ?? "it gave no result") };
    }
    return { milliseconds: timed.result.mean, serial };
  }
}
