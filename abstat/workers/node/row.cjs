// One function to time, whether it is a kernel or one of a suite's benchmarks.
"use strict";

const { inputsAmong, namedBy, watchContents } = require("./inputs.cjs");
const { Leftovers } = require("./leftovers.cjs");
const { cpuSeconds, findWarmup, loop, now, waitingLoop, warmUp } = require("./loops.cjs");
const { Outliner } = require("./outline.cjs");
const { isPromise } = require("./steps.cjs");
const values = require("./values.cjs");

const REMEMBERED = 100; // times slower that a first call is than a second, if it fills a cache
const FIRST_COMPILING = 0.005; // seconds that V8 may spend compiling during a first call
const PILING_CALLS = 3; // that must each leave more work, since what was awaited may linger

/** Most methods are steps; see steps.cjs. */
class Row {
  /**
   * `target` is called with `owner` as its `this`. If there is a `beforeEach`, it runs untimed
   * before each call, and may give that call's arguments. `afterEach` runs untimed too.
   * Unless the row `canWait`, no promise is waited for. `isLazy` picks the values to run on.
   */
  constructor({ target, owner, args = [], beforeEach, afterEach, canWait = true, isLazy }) {
    Object.assign(this, { target, owner, args, beforeEach, afterEach, canWait, isLazy });
    this.isFresh = Boolean(beforeEach || afterEach);
  }

  /** Runs `act` on the next call's arguments, between the hooks of that call. */
  *withArguments(act) {
    const result = yield act((yield this.beforeEach?.()) ?? this.args);
    yield this.afterEach?.();
    return result;
  }

  *time(calls) {
    const timer = this.canWait ? waitingLoop : loop;
    const timeWith = (args, count) =>
      timer(this.target.bind(this.owner, ...args), count, this.queues);
    if (!this.isFresh) {
      return yield timeWith(this.args, calls);
    }
    const cpuStart = cpuSeconds();
    const total = { wall: 0, cpu: 0 };
    for (let made = 0; made < calls; made++) {
      const { wall, cpu } = yield* this.withArguments((args) => timeWith(args, 1));
      total.wall += wall;
      total.cpu += cpu;
    }
    return { ...total, untimed_cpu: cpuSeconds() - cpuStart - total.cpu };
  }

  /** Makes the first call, and sees what it takes to finish one. Gives the call's value. */
  *callFirst({ keepsValue = false, isEndless = false, leftovers } = {}) {
    const args = (yield this.beforeEach?.()) ?? this.args;
    leftovers?.hook.enable();
    const start = now();
    const returned = Reflect.apply(this.target, this.owner, args);
    this.isAsync = this.canWait && isPromise(returned);
    let value = yield returned;
    this.isEndless = isEndless;
    if (!isEndless && this.isLazy(value)) {
      const items = yield* values.itemsOf(value, keepsValue);
      this.isEndless = items === null;
      if (items !== null) {
        this.runIteratorsToTheirEnd(value);
        value = items;
      }
    }
    this.firstCall = (now() - start) / 1e3;
    leftovers?.hook.disable();
    yield this.afterEach?.();
    return value;
  }

  runIteratorsToTheirEnd(example) {
    const { target, owner } = this;
    const finish = Symbol.iterator in example ? values.runToEnd : values.runToEndAsync;
    if (this.isAsync) {
      this.target = async (...args) => finish(await Reflect.apply(target, owner, args));
    } else {
      this.target = (...args) => finish(Reflect.apply(target, owner, args));
    }
    this.isAsync ||= finish === values.runToEndAsync;
    this.drained = example[Symbol.toStringTag] ?? example.constructor?.name ?? "iterator";
  }

  /** The kind of work of which each call leaves more, if there is any. */
  *pilingWork(pendingAtFirst) {
    let pending = pendingAtFirst;
    for (let calls = 0; calls < PILING_CALLS; calls++) {
      if (Leftovers.pending().length <= pending) {
        return undefined;
      }
      pending = Leftovers.pending().length;
      yield* this.time(1);
    }
    return Leftovers.pending().at(-1);
  }

  /** Whether a call makes promises or queues callbacks, which could run after it has returned. */
  *queuesTasks(leftovers) {
    const before = leftovers.tasks;
    yield* this.withArguments((args) => {
      leftovers.hook.enable();
      const result = Reflect.apply(this.target, this.owner, args);
      leftovers.hook.disable();
      return result;
    });
    return leftovers.tasks > before;
  }

  /** Makes the first few calls, and gives the part of the reply to `try` that they show. */
  *examine({ keepsValue = false, isEndless = false } = {}) {
    const inputs = this.isFresh ? [] : inputsAmong(namedBy(this.target, this.args));
    const changedInputs = watchContents(inputs);
    const pendingAtFirst = Leftovers.pending().length;
    const leftovers = new Leftovers();
    this.firstValue = yield* this.callFirst({ keepsValue, isEndless, leftovers });
    const value = keepsValue ? yield* new Outliner(this.canWait).answer(this.firstValue) : null;
    const changed = changedInputs();
    this.piling = yield* this.pilingWork(pendingAtFirst);
    const secondCall = yield* this.time(1);
    this.queues = yield* this.queuesTasks(leftovers);
    let leaves = leftovers.hasTimer ? "a timer" : this.piling && `a request (${this.piling})`;
    if (this.queues && !this.canWait) {
      leaves ??= "a promise";
    }
    const remembers = this.firstCall - FIRST_COMPILING > REMEMBERED * secondCall.wall;
    return {
      changed,
      leaves,
      endless: this.isEndless,
      value,
      learnt: { endless: this.isEndless, queues: this.queues, remembers },
    };
  }

  /** Warms a row for the first time, and gives the part of the reply to `try` that says how. */
  *findWarmup(mostSeconds) {
    return yield* findWarmup(this, mostSeconds);
  }

  /** Makes as many calls as a traced `try` asks for, or as fit in its seconds. */
  *keepCalling({ calls, seconds }) {
    const deadline = now() + 1e3 * seconds;
    yield* this.callFirst();
    for (let made = 1; made < calls && now() < deadline; made *= 2) {
      yield* this.time(made);
    }
  }

  *enter({ warmup, warmup_calls: calls, learnt }) {
    if (this.firstCall === undefined) {
      yield* this.callFirst({ isEndless: learnt.endless });
      this.queues = learnt.queues;
      yield* warmUp(this, calls, warmup);
    }
    // Before it is compiled, every row is slow. Only one that is quick at once has a cache.
    return learnt.remembers ? { first_call: this.firstCall } : {};
  }

  /** The reply to a request that comes once the row has been entered. */
  *answer(request) {
    if (request.request === "profile") {
      return yield* require("./profile.cjs").profiled(this.time(request.calls));
    }
    return yield* (request.empty ? this.withNothingToDo() : this).time(request.calls);
  }

  /** A row that is timed as this one is, and does nothing. */
  withNothingToDo() {
    const target = this.isAsync ? async () => {} : () => {};
    const beforeEach = this.isFresh ? () => {} : null;
    const empty = new Row({ target, beforeEach, args: this.args, canWait: this.canWait });
    return Object.assign(empty, { queues: this.queues });
  }
}

module.exports = { Row };
