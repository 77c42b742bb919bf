// What a tool hands its benchmarks to, as the user's file comes to run each.
//
// A *benchmark* has:
//   titles     the names of the groups around it, and its own
//   skipped    why its tool would not run it, if that is so
//   canWait    false if the file expects it to be over when its tool returns
//   open       steps that set it up, and give the options of a Row, with any `close` that follows.
//              They throw Unmeasurable if only the tool can run it.
//   reference  steps that have its tool time a call for some seconds, and give a call's seconds
//   check      is given a call's value, and may throw Unmeasurable too
//   lingers    true if the tool has more to tear down, and will call the host's `end` after that
//   where      anything by which the tool finds it again
"use strict";

const { isData, namedBy, watchContents } = require("./inputs.cjs");
const { Row } = require("./row.cjs");
const { drive } = require("./steps.cjs");
const { isIterator } = require("./values.cjs");

const SHOWS_ITS_CONTENTS = /^(Object|Map|Set|\w*Array|Buffer|ArrayBuffer|Date|RegExp)$/;

/** The project's own tool would measure a benchmark, and abstat cannot. The message says why. */
class Unmeasurable extends Error {}

class Host {
  /** `place` is the file's path from the suite's folder, with anything else that tells it apart. */
  constructor(place, top) {
    this.place = place;
    this.top = top;
    this.counts = new Map();
  }

  /** Hands over one benchmark. The result is a promise only if the benchmark can wait. */
  meet(benchmark) {
    return drive(this.steps(benchmark, this.identify(benchmark)), benchmark.canWait);
  }

  identify({ titles, where }) {
    // A name that holds this side's own folder would match none of the other side's.
    const title = titles.join(" > ").replaceAll(`${this.top}/`, "");
    const counted = JSON.stringify([title, where]);
    const number = (this.counts.get(counted) ?? 0) + 1;
    this.counts.set(counted, number);
    return { title, turn: `${counted}${number}` };
  }
}

/** Sets a benchmark up, runs some steps on its Row, and tears it down. */
function* withRow(benchmark, act) {
  const { close, ...options } = yield* benchmark.open();
  const { canWait } = benchmark;
  // A benchmark often returns its collection by the way, so only a true iterator is run on.
  const isLazy = (value) => isIterator(value, canWait);
  const result = yield* act(new Row({ ...options, canWait, isLazy }));
  yield close?.();
  return result;
}

/** Whether a function assigns to a variable, as one does that keeps its result from the compiler. */
function storesIn(target, name) {
  const assignment = new RegExp(`(?<![\\w$.])${name.replaceAll("$", "\\$")}\\s*[+^|]?=[^=>]`);
  return assignment.test(Function.prototype.toString.call(target));
}

/** Lists a file's benchmarks. Each is called once, to load its modules and show what it changes. */
class Lister extends Host {
  rows = [];
  changes = []; // each has the `turn` of a benchmark, and a variable's `name` and `value`

  ready() {}

  end() {}

  *steps(benchmark, { title, turn }) {
    const number = 1 + this.rows.filter((row) => row.title === title).length;
    const key = JSON.stringify([this.place, title, number]);
    const { skipped, where } = benchmark;
    const listed = { key, title, number, turn, where, skipped, after: [] };
    this.rows.push(listed);
    if (skipped) {
      return;
    }
    try {
      yield* withRow(benchmark, (row) => this.callOnce(row, listed));
    } catch {
      // The row's trial will say what is wrong.
    }
  }

  /** Notes the earlier benchmarks that changed what this one uses, and what this one changes. */
  *callOnce(row, listed) {
    const before = namedBy(row.target);
    const read = [...before].filter(([name]) => !storesIn(row.target, name));
    const isRead = (change) =>
      read.some(
        ([name, value]) => value === change.value && (isData(value) || name === change.name),
      );
    listed.after = [...new Set(this.changes.filter(isRead).map(({ turn }) => turn))];
    const changedContents = watchContents(before);
    yield* row.callFirst({ isEndless: true });
    const changed = changedContents();
    for (const [name, value] of namedBy(row.target)) {
      // An instance may keep its state in private fields.
      const isClosed =
        isData(value) && !SHOWS_ITS_CONTENTS.test(value.constructor?.name ?? "Object");
      const isRebound = !Object.is(value, before.get(name));
      if (isRebound || isClosed || changed.includes(name)) {
        this.changes.push({ turn: listed.turn, name, value });
      }
    }
  }
}

module.exports = { Host, Lister, Unmeasurable, withRow };
