// A vitest runner that lists a file's benchmarks, or runs exactly those that are asked for.
//
// It times them as vitest's own runner does, with the project's tinybench. That runner cannot tell
// namesakes apart or be told a time, and it says nothing of a benchmark that throws in its warm-up.

import fs from "node:fs";
import v8 from "node:v8";
import vm from "node:vm";
import { NodeBenchmarkRunner } from "vitest/runners";
import { getBenchFn, getBenchOptions } from "vitest/suite";

const request = JSON.parse(process.env.ABSTAT_VITEST);

// Held from the start, since a benchmark's file may install fake timers.
const { setTimeout } = globalThis;

v8.setFlagsFromString("--expose-gc");
const collectGarbage = vm.runInNewContext("gc");

function report(entry) {
  fs.appendFileSync(request.results, `${JSON.stringify(entry)}\n`);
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
        report({ selector, ...(await this.measure(task)) });
      }
    }
  }

  /** The mean time of a call, or the error that it threw. */
  async measure(task) {
    const { Bench, Task } = await this.importTinybench();
    const timed = new Task(new Bench(optionsOf(task)), task.name, getBenchFn(task));
    collectGarbage(); // or what earlier rows left would be collected in this one, now and then
    await timed.warmup();
    await new Promise((resolve) => setTimeout(resolve));
    await timed.run();
    if (timed.result?.error || !timed.result) {
      return { error: String(timed.result?.error ?? "it gave no result") };
    }
    return { milliseconds: timed.result.mean };
  }
}
