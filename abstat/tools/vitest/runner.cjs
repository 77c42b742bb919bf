// The runner that abstat gives vitest, which hands each benchmark to a host in place of timing it.
"use strict";

const { createRequire } = require("node:module");
const { pathToFileURL } = require("node:url");
const { requestOver } = require("../../workers/node/loops.cjs");
const { benchmarkOf } = require("../tinybench/tasks.cjs");

const SKIPPED = "it is marked `skip` or `todo`, or another is marked `only`";
// A test may go on to read these figures, which nobody else does.
const STATISTICS = { mean: 1, min: 1, max: 1, p50: 1, p75: 1, p99: 1, rme: 0, samplesCount: 1 };
const RESULT = { latency: STATISTICS, throughput: STATISTICS, period: 1, totalTime: 1 };

/** Each task within a suite, in the order of running, with the names of the groups and its own. */
function* walk(suite, outerTitles = [], isInSkipped = false) {
  const isGroup = (task) => task.type === "suite";
  for (const task of [
    ...suite.tasks.filter(isGroup),
    ...suite.tasks.filter((each) => !isGroup(each)),
  ]) {
    const titles = [...outerTitles, task.name];
    const isSkipped = isInSkipped || task.mode === "skip" || task.mode === "todo";
    if (isGroup(task)) {
      yield* walk(task, titles, isSkipped);
    } else {
      yield { task, titles, isSkipped };
    }
  }
}

/** Whether -t has left a task out, which then needs no note. */
function isFilteredOut({ titles, isSkipped }, { testNamePattern: pattern }) {
  return isSkipped && pattern && ![" ", " > "].some((gap) => titles.join(gap).match(pattern));
}

/** The first error of a task, or of anything within it. */
function errorOf(task) {
  return task.result?.errors?.[0]?.message ?? task.tasks?.map(errorOf).find(Boolean);
}

/** What the files that main.mjs writes are to export. `hostFor` is given a file's task. */
function extensions(hostFor, load) {
  let host;
  let tests = new Map(); // what `walk` gave, and a number, by task

  async function loadBench() {
    const tinybench = createRequire(`${load.package}/`).resolve("tinybench");
    return (await import(pathToFileURL(tinybench).href)).Bench;
  }

  /** Up to version 4, a benchmark is a task, and vitest runs no hooks of the suite. */
  const benchmarkRunner = (Base, { getBenchFn, getBenchOptions }) =>
    class extends Base {
      async runSuite(file) {
        host = hostFor(file);
        for (const found of walk(file)) {
          const { task, titles, isSkipped } = found;
          if (task.meta?.benchmark && !isFilteredOut(found, this.config)) {
            const [call, settings] = [getBenchFn(task), getBenchOptions(task)];
            const benchmark = benchmarkOf({ titles, task, call, settings, loadBench });
            await host.meet({ ...benchmark, skipped: isSkipped ? SKIPPED : undefined });
          }
        }
        host.end(errorOf(file), {});
      }
    };

  /** From version 5, a benchmark is a call within a test. */
  const testRunner = (Base, expect) =>
    class extends Base {
      async onBeforeRunFiles([file]) {
        await requestOver();
        const passes = () => ({ pass: true, message: () => "" });
        expect.extend({ toBeFasterThan: passes, toBeSlowerThan: passes });
        tests = new Map([...walk(file)].map((found, where) => [found.task, { ...found, where }]));
        host = hostFor(file);
        host.ready();
        for (const { task, where } of tests.values()) {
          if (host.row && host.row.where !== where) {
            task.mode = "skip";
          }
        }
      }

      onAfterRunFiles([file]) {
        const skipped = {};
        for (const found of tests.values()) {
          const name = [file.name, ...found.titles].join(" > ");
          if (errorOf(found.task)) {
            skipped[`the rest of ${name}`] = `it fails: ${errorOf(found.task)}`;
          } else if (found.isSkipped && !isFilteredOut(found, this.config)) {
            skipped[name] = SKIPPED;
          }
        }
        host.end(errorOf(file), skipped);
      }
    };

  const provider = {
    async run({ test, options: settings, registrations }) {
      const { titles: outer, where } = tests.get(test);
      for (const { name, fn: call, fnOpts: hooks } of registrations) {
        // A test with one benchmark often gives both the same name.
        const titles = outer.at(-1) === name ? outer : [...outer, name];
        const benchmark = benchmarkOf({ titles, task: { name }, call, hooks, settings, loadBench });
        await host.meet({ ...benchmark, where, lingers: true });
      }
      return registrations.map(({ name }) => ({ ...RESULT, name, state: "completed" }));
    },
  };

  return { benchmarkRunner, provider, testRunner };
}

module.exports = { extensions };
