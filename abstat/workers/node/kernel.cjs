// A kernel: a function that a module exports, which is a suite of one row.
"use strict";

const path = require("node:path");
const util = require("node:util");
const { createRequire } = require("node:module");
const { pathToFileURL } = require("node:url");
const { Refusal, receive, send } = require("./channel.cjs");
const cold = require("./cold.cjs");
const coverage = require("./coverage.cjs");
const { Row } = require("./row.cjs");
const { isLazy, isObject } = require("./values.cjs");

/** A module's exports by name, whether it is CommonJS or an ES module. */
async function exportsOf(file, recording) {
  const namespace = await (recording
    ? require("./modules.cjs").RecordedModules.read(recording).import(file)
    : import(pathToFileURL(file).href));
  const main = namespace.default;
  const exports = { ...(isObject(main) ? main : {}), ...namespace };
  if (typeof main === "function" && main.name && !(main.name in exports)) {
    exports[main.name] = main;
  }
  return exports;
}

/** The function that a dotted name gives, and the object that it is a method of. */
function lookUp(exports, name, file) {
  const [first, ...rest] = name.split(".");
  let owner = exports.default?.[first] === exports[first] ? exports.default : exports;
  let target = exports[first];
  for (const key of rest) {
    owner = target;
    target = owner?.[key];
  }
  if (typeof target !== "function") {
    const functions = Object.keys(exports).filter((key) => typeof exports[key] === "function");
    const known = functions.join(", ") || "none";
    throw new Refusal(`${path.basename(file)} exports no function ${name}; it exports ${known}`);
  }
  return { owner, target };
}

function isVariableName(name) {
  try {
    new Function(name, "");
  } catch {
    return false;
  }
  return /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u.test(name) && name !== "args";
}

/** Runs --init. Gives a function that runs --init-each and returns the next call's arguments. */
async function runInit(exports, init, initEach) {
  const AsyncFunction = (async () => {}).constructor;
  const scope = { require: createRequire(`${process.cwd()}/`), ...exports };
  const names = Object.keys(scope).filter(isVariableName);
  for (const [flag, code] of Object.entries({ "--init": init, "--init-each": initEach })) {
    try {
      new AsyncFunction(code);
    } catch (error) {
      throw new Refusal(`${flag}: ${util.inspect(code)} is not valid JavaScript: ${error.message}`);
    }
  }
  // The outer braces let the code declare a name that the module also exports.
  const body = `{ ${init}
    ; return async () => { ${initEach}
      ; return typeof args === "undefined" ? [] : args; }; }`;
  const initialise = new AsyncFunction(...names, body);
  const makeArguments = await initialise(...names.map((name) => scope[name]));
  return async () => {
    const args = await makeArguments();
    if (!Array.isArray(args)) {
      throw new Refusal("args should be an array, as in args = [input]");
    }
    return args;
  };
}

async function rowOf({ source, function: name, init, init_each: initEach, recording }) {
  const exports = await exportsOf(source, recording);
  const { owner, target } = lookUp(exports, name, source);
  const makeArguments = await runInit(exports, init, initEach);
  if (initEach.trim() !== "") {
    return new Row({ target, owner, beforeEach: makeArguments, isLazy });
  }
  return new Row({ target, owner, args: await makeArguments(), isLazy });
}

function* tried(row, request, load) {
  if (request.cold) {
    return yield* cold.coldRun(row, request);
  }
  if (request.calls) {
    yield* row.keepCalling(request);
    coverage.note(request.row, { readsSources: !load.recording });
    return {};
  }
  const shown = yield* row.examine({ keepsValue: request.keep_value });
  if (row.piling) {
    throw new Refusal(
      `${load.function} starts work that it does not wait for (${row.piling}), which ` +
        "cannot be timed. Return a promise that settles when the work is done.",
    );
  }
  return { ...shown, ...(yield* row.findWarmup(request.longest_warmup)) };
}

function* answer(row, request, load) {
  switch (request.request) {
    case "try":
      return yield* tried(row, request, load);
    case "enter":
      return yield* row.enter(request);
    case "leave":
      return {};
    default:
      return yield* row.answer(request);
  }
}

/** Answers the `load` request, and all that follow. */
function* serveKernel(load) {
  process.on("beforeExit", () => {
    throw new Refusal("it waits for a promise that can never settle");
  });
  coverage.start();
  if (load.counts) {
    cold.startCounting();
  }
  const row = yield rowOf(load);
  send({ rows: [{ key: "", name: "" }] });
  for (let request = receive(); request.request !== "stop"; request = receive()) {
    send(yield* answer(row, request, load));
  }
  send({});
  process.exit(0);
}

module.exports = { serveKernel };
