// Taking benchmark.js over: a Benchmark's `run` hands it to the host, and emits the usual events.
"use strict";

const { createRequire } = require("node:module");
const { scriptTool } = require("../../workers/node/scripts.cjs");

/** The statements of a function, or of a text, which benchmark.js accepts in its place. */
function bodyOf(code) {
  return typeof code === "function" ? (/^[^{]*\{([^]*)\}$/.exec(code)?.[1] ?? "") : (code ?? "");
}

/**
 * A benchmark's function and tear-down, after its set-up. benchmark.js pastes the three into one
 * function, so that they share variables, and calls them as they are only if that fails.
 */
function setUp(benchmark, hasHooks) {
  const { fn, setup, teardown, defer } = benchmark;
  const isText = [fn, setup, teardown].some((code) => typeof code === "string");
  if (isText || (hasHooks && !defer && bodyOf(fn).trim())) {
    const functions = `[(deferred) => {${bodyOf(fn)}\n}, () => {${bodyOf(teardown)}\n}]`;
    try {
      const pasted = new Function(`${bodyOf(setup)}\n;return ${functions}`);
      if (!isText) {
        pasted.call(benchmark).forEach((step) => step());
      }
      return pasted.call(benchmark);
    } catch (error) {
      if (isText) {
        throw error;
      }
    }
  }
  setup.call(benchmark);
  return [fn, () => teardown.call(benchmark)];
}

function patch(Benchmark, host) {
  const { run, setup: noHook } = Benchmark.prototype;
  Benchmark.options.delay = 0;

  function* reference(call, seconds, isAsync) {
    const fn = isAsync ? (deferred) => call().then(() => deferred.resolve()) : () => call();
    const timed = new Benchmark({
      fn,
      defer: isAsync,
      minTime: seconds,
      minSamples: 1,
      maxTime: 0,
    });
    const ended = isAsync && new Promise((resolve) => timed.on("complete", () => resolve()));
    run.call(timed);
    yield ended;
    return timed.stats.mean;
  }

  function benchmarkOf(benchmark, canWait) {
    function* open() {
      const hasHooks = benchmark.setup !== noHook || benchmark.teardown !== noHook;
      const [call, close] = setUp(benchmark, hasHooks);
      const awaited = () =>
        new Promise((resolve) => {
          const deferred = { benchmark, resolve };
          call.call(deferred, deferred);
        });
      return { target: benchmark.defer ? awaited : call, owner: benchmark, close };
    }
    const titles = [suites.get(benchmark)?.name, benchmark.name || "benchmark"].filter(Boolean);
    return { titles, canWait, open, reference };
  }

  const suites = new WeakMap(); // by benchmark
  const { run: runSuite } = Benchmark.Suite.prototype;
  Benchmark.Suite.prototype.run = function (options) {
    Array.from(this).forEach((benchmark) => suites.set(benchmark, this));
    return runSuite.call(this, options);
  };

  Benchmark.prototype.run = function (options) {
    if (this._original) {
      return run.call(this, options); // one sample of a reference
    }
    const isAsync = Boolean(this.defer || (options?.async ?? this.async));
    const finish = () => {
      // The script may go on to print these figures, which nobody reads.
      Object.assign(this, { running: false, hz: 1, cycles: 1, count: 1 });
      Object.assign(this.stats, { mean: 1, sample: [1] });
      this.emit("complete");
    };
    this.running = true;
    this.emit("start");
    const met = host.meet(benchmarkOf(this, isAsync));
    isAsync ? Promise.resolve(met).then(finish) : finish();
    return this;
  };
}

module.exports = scriptTool((script, host) => patch(createRequire(script)("benchmark"), host));
