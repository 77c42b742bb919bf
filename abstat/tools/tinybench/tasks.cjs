// A task of tinybench as a benchmark for a host. vitest's benchmarks are such tasks too.
"use strict";

const { Unmeasurable } = require("../../workers/node/hosts.cjs");

/** The seconds of a call, by the tinybench that `loadBench` gives. */
function* reference(loadBench, canWait, call, seconds) {
  const Bench = yield loadBench();
  const bench = new Bench({ time: 1e3 * seconds, iterations: 1, warmup: false, throws: true });
  bench.add("reference", call);
  yield canWait ? bench.run() : bench.runSync();
  const [{ result }] = bench.tasks;
  return (result.latency ?? result).mean / 1e3;
}

/** `settings` are those of the task's Bench, and `hooks` are its own. */
function benchmarkOf({ titles, task, call, hooks = {}, settings = {}, canWait = true, loadBench }) {
  const { setup, teardown, concurrency } = settings;
  const asHook = (hook) =>
    hook &&
    (() => {
      const result = hook.call(task, "run");
      return result?.then?.(() => undefined); // a Row would take any other value for arguments
    });
  function* open() {
    if (concurrency === "task") {
      throw new Unmeasurable("tinybench is to make its calls concurrently");
    }
    yield setup?.(task, "run");
    yield asHook(hooks.beforeAll)?.();
    const tearDown = () => teardown?.(task, "run");
    const close = () => asHook(hooks.afterAll)?.()?.then(tearDown) ?? tearDown();
    const [beforeEach, afterEach] = [hooks.beforeEach, hooks.afterEach].map(asHook);
    return { target: call, owner: task, beforeEach, afterEach, close };
  }
  function check(value) {
    if (value?.overriddenDuration !== undefined) {
      throw new Unmeasurable("it gives its own time, as overriddenDuration");
    }
  }
  return { titles, canWait, open, check, reference: reference.bind(null, loadBench, canWait) };
}

module.exports = { benchmarkOf };
