// The worker for JavaScript kernels. docs/workers.md describes how it and abstat talk.
//
// Node must be started with two flags. Under --single-threaded, V8 compiles and collects on the
// main thread, so that work falls in this variant's own blocks and never in another's.
// --allow-natives-syntax lets the timing loop be kept from the optimising compiler.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const util = require("node:util");
const v8 = require("node:v8");
const { createRequire } = require("node:module");
const { pathToFileURL } = require("node:url");

// Held from the start, since a kernel may install fake timers.
const now = performance.now.bind(performance);
const cpuUsage = process.cpuUsage.bind(process);
const nextTick = process.nextTick.bind(process);

const ENDLESS_AFTER = 1.0; // seconds, as for Python
const WARMING_BLOCK = 0.002; // seconds
const SHORTEST_WINDOW = 0.01; // seconds of blocks whose mean speed is compared with the best
const WINDOW_SHARE = 0.25; // of the warm-up so far, since compiling pauses grow ever rarer
const STILL_FASTER = 0.9; // a window this much quicker than any before means more compiling
const STILL_COMPILING = 100e3; // bytes of code a second, which take about 2% of that second
const LEAST_COMPILED = 2e3; // bytes in a window; this file's own functions give less
const TRIAL_PATIENCE = 0.15; // seconds, at least, for which a first worker must not change
const LONGEST_WARMUP = 2.0; // seconds
const FEWEST_WINDOWS = 6; // so that a slow kernel has the chance to settle
const REMEMBERED = 100; // times slower that a first call is than a second, if it fills a cache
const FIRST_COMPILING = 0.005; // seconds that V8 may spend compiling during a first call
const FRAMES_SHOWN = 3;
const SERIALISED_WHOLE = /^(Object|Array|Map|Set|Date|RegExp|ArrayBuffer|\w*Error)$/;

/** A fault in what the user gave, whose message says all. */
class Refusal extends Error {}

// The pipes.

const [requests, replies] = process.argv.splice(-2).map(Number);
const chunk = Buffer.alloc(1 << 16);
let unread = Buffer.alloc(0);

function send(reply) {
  let unsent = Buffer.from(`${JSON.stringify(reply)}\n`);
  while (unsent.length > 0) {
    unsent = unsent.subarray(fs.writeSync(replies, unsent));
  }
}

/** Waits for a request. It blocks the event loop, so nothing runs in another variant's block. */
function receive() {
  const parts = [unread];
  while (!parts.at(-1).includes("\n")) {
    const size = fs.readSync(requests, chunk);
    if (size === 0) {
      process.exit(0);
    }
    parts.push(Buffer.from(chunk.subarray(0, size)));
  }
  const data = Buffer.concat(parts);
  const end = data.indexOf("\n");
  unread = data.subarray(end + 1);
  return JSON.parse(data.toString("utf8", 0, end));
}

// Loading a kernel.

/** A module's exports by name, whether it is CommonJS or an ES module. */
async function exportsOf(file) {
  const namespace = await import(pathToFileURL(file).href);
  const main = namespace.default;
  const exports = { ...(isObject(main) ? main : {}), ...namespace };
  if (typeof main === "function" && main.name && !(main.name in exports)) {
    exports[main.name] = main;
  }
  return exports;
}

function isObject(value) {
  return (typeof value === "object" && value !== null) || typeof value === "function";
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

// Timing.

const isPromise = (value) => typeof value?.then === "function";

/** Resolves once every promise that needs no timer or I/O has run, awaited or not. */
const microtasksDone = () => new Promise(nextTick);

function cpuSeconds() {
  const { user, system } = cpuUsage();
  return (user + system) / 1e6;
}

/** Times some calls. Waiting for microtasks takes microseconds, so not every kernel is made to. */
async function loop(call, calls, waitsForMicrotasks) {
  const cpuStart = cpuSeconds();
  const start = now();
  for (let made = 0; made < calls; made++) {
    const result = call();
    if (typeof result === "object" && typeof result?.then === "function") {
      await result;
    }
  }
  if (waitsForMicrotasks) {
    await microtasksDone();
  }
  const wall = (now() - start) / 1e3;
  return { wall, cpu: cpuSeconds() - cpuStart };
}

// Left unoptimised, the loop cannot inline the kernel. So the kernel must really make its result
// on every call, and the compiler can neither delete that work nor move it out of the loop.
new Function("loop", "%NeverOptimizeFunction(loop)")(loop);

/** Calls a kernel for about this many seconds, in blocks that start at this many calls. */
async function warmFor(kernel, length, firstCalls) {
  const window = { length: 0, seconds: 0, made: 0, calls: firstCalls };
  while (window.length < length) {
    const { wall, cpu, untimed_cpu: untimed = 0 } = await kernel.time(window.calls);
    // CPU time, where it computes, since a neighbour's time does not warm it.
    const seconds = Math.max(kernel.isAsync ? wall : Math.min(wall, cpu), 1e-6);
    window.length += seconds + untimed;
    window.seconds += seconds;
    window.made += window.calls;
    const fitting = Math.round((window.calls * WARMING_BLOCK) / (seconds + untimed));
    window.calls = Math.max(1, Math.min(8 * window.calls, fitting));
  }
  return { length: window.length, perCall: window.seconds / window.made, calls: window.calls };
}

const compiledBytes = () => v8.getHeapCodeStatistics().code_and_metadata_size;

/**
 * Calls a kernel until it has stopped getting faster and V8 has stopped compiling it, and then
 * until the age that `leastAge` gives for the age at which that happened.
 *
 * Speed alone would mislead: while V8 compiles, a kernel is slower than it was at first.
 */
async function warmUp(kernel, leastAge) {
  let calls = 1;
  let best = Infinity;
  let age = 0;
  let fasterAt = 0;
  let changedAt = 0;
  let compiled = compiledBytes();
  for (let windows = 1; age < LONGEST_WARMUP || windows <= FEWEST_WINDOWS; windows++) {
    const window = await warmFor(kernel, Math.max(SHORTEST_WINDOW, WINDOW_SHARE * age), calls);
    const compiledBefore = compiled;
    compiled = compiledBytes();
    age += window.length;
    calls = window.calls;
    if (window.perCall < STILL_FASTER * best) {
      best = window.perCall;
      fasterAt = age;
    }
    const material = Math.max(LEAST_COMPILED, STILL_COMPILING * window.length);
    if (fasterAt === age || compiled - compiledBefore > material) {
      changedAt = age;
    } else if (age >= leastAge(changedAt)) {
      break;
    }
  }
  // One that calls `new Function` compiles for ever, and has settled all the same.
  return { seconds: changedAt, isSettled: fasterAt < age };
}

// What a first call shows.

/** True of an iterator, a stream, and any other iterable that does not know its size. */
function isLazy(value) {
  if (!isObject(value)) {
    return false;
  }
  const isIterable = Symbol.iterator in value || Symbol.asyncIterator in value;
  return isIterable && !("length" in value) && !("size" in value);
}

/** An iterator's items, or null if they do not end in time. */
async function itemsOf(iterator, keep) {
  const deadline = now() + 1e3 * ENDLESS_AFTER;
  const items = [];
  for await (const item of iterator) {
    if (keep) {
      items.push(item);
    }
    if (now() > deadline) {
      return null;
    }
  }
  return items;
}

function runToEnd(iterator) {
  let last;
  for (const item of iterator) {
    last = item;
  }
  return last;
}

async function runToEndAsync(iterator) {
  let last;
  for await (const item of iterator) {
    last = item;
  }
  return last;
}

/** The variables that a function names and closes over. Only the inspector can see them. */
function variablesOf(target, session) {
  const post = (method, parameters) => {
    let reply;
    session.post(method, parameters, (_, result) => (reply = result)); // it answers at once
    return reply;
  };
  globalThis.__abstat = target;
  const { result } = post("Runtime.evaluate", { expression: "__abstat" });
  const { internalProperties } = post("Runtime.getProperties", { objectId: result.objectId });
  const scopes = internalProperties?.find(({ name }) => name === "[[Scopes]]");
  globalThis.__abstat = [];
  if (scopes) {
    const functionDeclaration = "function () { __abstat = Array.from(this); }";
    post("Runtime.callFunctionOn", { objectId: scopes.value.objectId, functionDeclaration });
  }
  const innermostLast = globalThis.__abstat.reverse();
  delete globalThis.__abstat;
  const names = new Set(Function.prototype.toString.call(target).match(/[\w$]+/g));
  const variables = new Map();
  for (const { object } of innermostLast) {
    for (const name of names) {
      const value = Object.getOwnPropertyDescriptor(object, name)?.value;
      if (value !== undefined) {
        variables.set(name, value);
      }
    }
  }
  return variables;
}

/** The data that a call could change: its arguments, and what it and its callees name. */
function inputsOf(target, args) {
  const session = new (require("node:inspector").Session)();
  session.connect();
  const named = variablesOf(target, session);
  for (const callee of [...named.values()].filter((value) => typeof value === "function")) {
    for (const [name, value] of variablesOf(callee, session)) {
      named.set(name, named.get(name) ?? value);
    }
  }
  session.disconnect();
  args.forEach((value, index) => named.set(`args[${index}]`, value));
  // A container of one item or none is more likely a counter or a cache than an input.
  const sizeOf = (value) => value.length ?? value.size ?? Object.keys(value).length;
  return [...named].filter(([, value]) => value && typeof value === "object" && sizeOf(value) > 1);
}

/** A value in a form that another process can compare, or null if it has none. */
function serialised(value) {
  try {
    return v8.serialize(value).toString("base64");
  } catch {
    return null;
  }
}

const thawed = (form) => v8.deserialize(Buffer.from(form, "base64"));

/** The instances within a value that show no fields, as a URL does. */
function* closedParts(value, seen = new Set()) {
  if (!isObject(value) || seen.has(value) || ArrayBuffer.isView(value)) {
    return;
  }
  seen.add(value);
  const isCollection = util.types.isMap(value) || util.types.isSet(value);
  const parts = isCollection ? [...value] : Object.values(value);
  if (parts.length === 0 && !SERIALISED_WHOLE.test(value.constructor?.name ?? "Object")) {
    yield value;
  }
  for (const part of parts) {
    yield* closedParts(part, seen);
  }
}

/** The forms in which another worker compares a value. Serialising would drop private fields. */
function frozen(value) {
  const closed = [...closedParts(value)];
  const blank = closed.map((part) => util.inspect(part)).find((text) => text.endsWith("{}"));
  if (blank) {
    throw new Refusal(`--same-output: ${blank} shows nothing to compare; return plain data`);
  }
  const whole = { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity };
  const text = util.inspect(value, { ...whole, compact: true, sorted: true });
  return { text, nothing: value === undefined, v8: closed.length ? null : serialised(value) };
}

function areAlike(ours, theirs) {
  if (!ours.v8 || !theirs.v8) {
    return ours.text === theirs.text;
  }
  return util.isDeepStrictEqual(thawed(ours.v8), thawed(theirs.v8));
}

/** The timers and I/O requests that are still to finish. */
function pendingWork() {
  return process.getActiveResourcesInfo().filter((kind) => /Timeout|Immediate|Req|Job/.test(kind));
}

// The kernel: a suite of one row.

class Kernel {
  static async load({ source, function: name, init, init_each: initEach }) {
    const exports = await exportsOf(source);
    const kernel = new Kernel();
    Object.assign(kernel, lookUp(exports, name, source));
    kernel.name = name;
    kernel.makeArguments = await runInit(exports, init, initEach);
    kernel.isFresh = initEach.trim() !== "";
    kernel.args = await kernel.makeArguments();
    return kernel;
  }

  async time(calls, target = this.target) {
    const timeWith = (args, count) => loop(target.bind(this.owner, ...args), count, this.queues);
    if (!this.isFresh) {
      return timeWith(this.args, calls);
    }
    const cpuStart = cpuSeconds();
    const total = { wall: 0, cpu: 0 };
    for (let made = 0; made < calls; made++) {
      const { wall, cpu } = await timeWith(await this.makeArguments(), 1);
      total.wall += wall;
      total.cpu += cpu;
    }
    return { ...total, untimed_cpu: cpuSeconds() - cpuStart - total.cpu };
  }

  /** Whether a call makes promises or queues callbacks, which could run after it has returned. */
  async queuesTasks() {
    const args = this.isFresh ? await this.makeArguments() : this.args;
    let queues = false;
    const hook = require("node:async_hooks").createHook({ init: () => (queues = true) });
    hook.enable();
    const result = Reflect.apply(this.target, this.owner, args);
    hook.disable();
    await result;
    return queues;
  }

  timeEmptyLoop(calls) {
    return this.time(calls, this.isAsync ? async () => {} : () => {});
  }

  /** Makes the first call, and sees what it takes to finish one. Gives its value. */
  async callFirst({ keepsValue, isEndless }) {
    const start = now();
    const returned = Reflect.apply(this.target, this.owner, this.args);
    this.isAsync = isPromise(returned);
    let value = await returned;
    this.isEndless = isEndless;
    if (isLazy(value) && !isEndless) {
      const items = await itemsOf(value, keepsValue);
      this.isEndless = items === null;
      if (items !== null) {
        this.runIteratorsToTheirEnd(value);
        value = items;
      }
    }
    this.firstCall = (now() - start) / 1e3;
    return value;
  }

  runIteratorsToTheirEnd(example) {
    const { target, owner } = this;
    const finish = Symbol.iterator in example ? runToEnd : runToEndAsync;
    if (this.isAsync) {
      this.target = async (...args) => finish(await Reflect.apply(target, owner, args));
    } else {
      this.target = (...args) => finish(Reflect.apply(target, owner, args));
    }
    this.isAsync ||= finish === runToEndAsync;
  }

  /** Work that nobody waits for would never be timed, and would pile up without end. */
  async refuseUnfinishedWork(pendingAtFirst) {
    let pending = pendingAtFirst;
    // What was awaited may linger for a moment, so only steady growth counts.
    for (let calls = 0; calls < 3; calls++) {
      if (pendingWork().length <= pending) {
        return;
      }
      pending = pendingWork().length;
      await this.time(1);
    }
    throw new Refusal(
      `${this.name} starts work that it does not wait for (${pendingWork().at(-1)}), which ` +
        "cannot be timed. Return a promise that settles when the work is done.",
    );
  }

  async try({ keep_value: keepsValue }) {
    const inputs = this.isFresh ? [] : inputsOf(this.target, this.args);
    const before = inputs.map(([, input]) => serialised(input));
    const pendingAtFirst = pendingWork().length;
    const value = await this.callFirst({ keepsValue, isEndless: false });
    this.keptValue = keepsValue ? frozen(value) : null;
    const changed = inputs.filter(([, input], index) => serialised(input) !== before[index]);
    await this.refuseUnfinishedWork(pendingAtFirst);
    const secondCall = await this.time(1);
    this.queues = await this.queuesTasks();
    const patientAge = (changedAt) => changedAt + Math.max(changedAt, TRIAL_PATIENCE);
    const { seconds, isSettled } = await warmUp(this, patientAge);
    return {
      changed: changed.map(([name]) => name),
      endless: this.isEndless,
      warmup: seconds,
      unsettled: !isSettled,
      value: this.keptValue,
      learnt: {
        endless: this.isEndless,
        queues: this.queues,
        remembers: this.firstCall - FIRST_COMPILING > REMEMBERED * secondCall.wall,
      },
    };
  }

  async enter({ warmup, learnt }) {
    if (this.firstCall === undefined) {
      await this.callFirst({ keepsValue: false, isEndless: learnt.endless ?? false });
      this.queues = learnt.queues;
      await warmUp(this, () => warmup);
    }
    // Before it is compiled, every kernel is slow. Only one that is quick at once has a cache.
    return learnt.remembers ? { first_call: this.firstCall } : {};
  }

  answer(request) {
    switch (request.request) {
      case "try":
        return this.try(request);
      case "enter":
        return this.enter(request);
      case "time":
        return request.empty ? this.timeEmptyLoop(request.calls) : this.time(request.calls);
      case "compare":
        return { same: areAlike(this.keptValue, request.value) };
      case "leave":
      case "stop":
        return {};
      default:
        throw new Error(`unknown request ${request.request}`);
    }
  }
}

async function main() {
  send({ protocol: 1, pid: process.pid, abilities: ["compare"] });
  const kernel = await Kernel.load(receive());
  send({ rows: [{ key: "", name: "" }] });
  for (;;) {
    const request = receive();
    send(await kernel.answer(request));
    if (request.request === "stop") {
      process.exit(0);
    }
  }
}

/** Ends the worker with an error, after the last few places in the user's files that led to it. */
function fail(error) {
  let message = error?.message;
  if (!(error instanceof Refusal)) {
    const lines = String(error?.stack ?? util.inspect(error)).split("\n");
    const isFrame = (line) => /^\s+at /.test(line);
    const frames = lines.filter((line) => isFrame(line) && /\//.test(line));
    const users = frames.filter((line) => !line.includes(__filename) && !line.includes("node:"));
    const text = lines.filter((line) => line.trim() && !isFrame(line));
    message = [...text, ...users.slice(0, FRAMES_SHOWN)].join("\n");
  }
  fs.writeSync(2, `${message}\n`);
  process.exit(1);
}

process.on("beforeExit", () => fail(new Refusal("it waits for a promise that can never settle")));
process.on("uncaughtException", fail);
main().catch(fail);
