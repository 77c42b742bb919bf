// Taking tinybench over. It still runs each task, for the script's sake, but with nothing in it.
"use strict";

const Module = require("node:module");
const { pathToFileURL } = require("node:url");
const { scriptTool } = require("../../workers/node/scripts.cjs");
const { benchmarkOf } = require("./tasks.cjs");

const nothing = () => {};
const BRIEF = { time: 0, iterations: 2, setup: nothing, teardown: nothing };

function patch({ Bench, Task }, host) {
  const { add } = Bench.prototype;
  const added = new WeakMap(); // by task
  const asWritten = new WeakMap(); // the settings of each Bench
  class OwnBench extends Bench {
    add = add; // for references
  }

  Bench.prototype.add = function (name, call, hooks) {
    const entry = { bench: this, call, hooks };
    // tinybench calls this after the script's listeners for "start".
    add.call(this, name, nothing, { beforeAll: () => entry.meet() });
    added.set(this.getTask(name), entry);
    return this;
  };

  function replace(method, replacement) {
    const original = Task.prototype[method];
    Task.prototype[method] = function () {
      return added.has(this) ? replacement(this, original) : original.call(this);
    };
  }

  function runBriefly(task, run, canWait) {
    const entry = added.get(task);
    const { bench, call, hooks } = entry;
    const live = bench.opts ?? bench;
    if (!asWritten.has(bench)) {
      asWritten.set(bench, { ...live, concurrency: bench.concurrency });
    }
    const settings = asWritten.get(bench);
    const titles = [bench.name, task.name].filter(Boolean);
    const loadBench = () => OwnBench;
    entry.meet = () =>
      host.meet(benchmarkOf({ titles, task, call, hooks, settings, canWait, loadBench }));
    Object.assign(live, BRIEF);
    return run.call(task);
  }

  replace("warmup", async () => {});
  replace("warmupSync", nothing);
  replace("run", (task, run) => runBriefly(task, run, true));
  replace("runSync", (task, run) => runBriefly(task, run, false));
}

async function takeOver(script, host) {
  const { resolveImport } = await import("../../workers/node/resolve.mjs");
  const imported = await import(resolveImport("tinybench", pathToFileURL(script).href));
  patch(imported, host);
  // `require` may lead to another copy, which is patched only if the script asks for it.
  const { require: nodes } = Module.prototype;
  const patched = new Set([imported.Bench]);
  Module.prototype.require = function (specifier) {
    const library = nodes.call(this, specifier);
    if (/\btinybench\b/.test(specifier) && library.Bench && !patched.has(library.Bench)) {
      patched.add(library.Bench);
      patch(library, host);
    }
    return library;
  };
}

module.exports = scriptTool(takeOver);
