// Taking mitata over. Its functions cannot be patched, so the script imports a stand-in for it.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { pathToFileURL } = require("node:url");
const { Unmeasurable } = require("../../workers/node/hosts.cjs");
const { scriptTool } = require("../../workers/node/scripts.cjs");
const { isPromise } = require("../../workers/node/steps.cjs");

const REPLACED = "baseline, bench, group, measure, run";
// A script may go on to print these figures, which nobody reads.
const STATS = { avg: 1, min: 1, max: 1, p25: 1, p50: 1, p75: 1, p99: 1, p999: 1, samples: [1] };

const isGenerator = (body) => /GeneratorFunction/.test(body[Symbol.toStringTag]);

/** Each way to choose one value for each parameter. The first parameter changes fastest. */
function combinations(parameters) {
  let chosen = [{}];
  for (const [name, values] of Object.entries(parameters)) {
    chosen = values.flatMap((value) => chosen.map((earlier) => ({ ...earlier, [name]: value })));
  }
  return chosen;
}

/** The options of a Row, from a function or from a generator that yields one. */
function* open(body, args) {
  if (!isGenerator(body)) {
    if (body.length > 0) {
      throw new Unmeasurable("it loops over its state itself; let a generator yield its function");
    }
    return { target: body };
  }
  const generator = body({ get: (name) => args[name] });
  const { value } = yield generator.next();
  if (value.manual || (value.concurrency ?? args.concurrency ?? 1) > 1) {
    throw new Unmeasurable("it gives its own time, or mitata is to make its calls concurrently");
  }
  const target = value.bench ?? value;
  const makers = Array.from(
    { length: value.bench ? target.length : 0 },
    (_, index) => value[index],
  );
  const beforeEach = makers.length > 0 ? () => Promise.all(makers.map((make) => make())) : null;
  return { target, beforeEach, close: () => generator.next() };
}

/** The functions that the stand-in exports in place of mitata's. */
function replacements(mitata, host) {
  let registered = [];
  let groups = [];

  function* reference(call, seconds) {
    if (!mitata.measure) {
      return 0; // before version 1, mitata cannot be told a time
    }
    const brief = { min_cpu_time: 1e9 * seconds, min_samples: 1, batch_threshold: 0, gc: false };
    return (yield mitata.measure(() => call(), brief)).avg / 1e9;
  }

  const meet = (titles, body, args) =>
    host.meet({ titles, canWait: true, open: () => open(body, args), reference });

  function bench(name, body = name) {
    const trial = mitata.bench(...arguments); // which gathers the parameters
    const title = typeof name === "string" ? name : name.name || "anonymous";
    registered.push({ trial, title, body, groups });
    return trial;
  }

  function group(name, register = name) {
    const outer = groups;
    groups = [...outer, typeof name === "function" ? "" : (name.name ?? name)];
    groups = groups.filter((each) => each && typeof each === "string");
    const leave = () => void (groups = outer);
    const result = register();
    return isPromise(result) ? result.then(leave) : leave();
  }

  async function run({ filter = /.*/ } = {}) {
    const benchmarks = [];
    const due = registered;
    registered = [];
    for (const { trial, title, body, groups } of due) {
      const alias = trial?._name ?? title;
      const runs = [];
      for (const args of filter.test(alias) ? combinations(trial?._args ?? {}) : []) {
        const fill = (text, [parameter, value]) => text.replaceAll(`$${parameter}`, value);
        const name = Object.entries(args).reduce(fill, alias);
        await meet([...groups, name], body, args);
        runs.push({ name, args, stats: STATS });
      }
      benchmarks.push({ alias, name: alias, runs, stats: STATS });
    }
    return { benchmarks, layout: [], context: { cpu: {} } };
  }

  async function measure(body, { args = {} } = {}) {
    await meet([body.name || "measure"], body, args);
    return STATS;
  }

  return { baseline: bench, bench, group, measure, run };
}

/** Has `import` and `require` lead to the stand-in. The recording keeps where they led. */
function redirect(standIn) {
  const url = JSON.stringify(pathToFileURL(standIn));
  const hook = `export const resolve = (specifier, context, next) =>
    next(specifier === "mitata" ? ${url} : specifier, context);`;
  Module.register(`data:text/javascript,${encodeURIComponent(hook)}`);
  const resolve = Module._resolveFilename;
  Module._resolveFilename = (specifier, ...rest) =>
    specifier === "mitata" ? standIn : resolve.call(Module, specifier, ...rest);
}

async function takeOver(script, host, output, { isRecorded = false } = {}) {
  const { resolveImport } = await import("../../workers/node/resolve.mjs");
  const url = resolveImport("mitata", pathToFileURL(script).href);
  globalThis.__abstat_mitata = replacements(await import(url), host);
  if (!isRecorded) {
    const standIn = `${output}mitata.mjs`;
    const own = `export const { ${REPLACED} } = globalThis.__abstat_mitata;`;
    fs.writeFileSync(standIn, `export * from ${JSON.stringify(url)};\n${own}\n`);
    redirect(standIn);
  }
}

module.exports = scriptTool(takeOver);
