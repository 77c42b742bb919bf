// What a call returns, as an outline that abstat can compare. docs/workers.md has its form.
"use strict";

const util = require("node:util");
const { now } = require("./loops.cjs");
const { isIterator, isObject, itemsOf } = require("./values.cjs");

const MOST_PARTS = 200_000;
const DEEPEST = 50;
const LONGEST_TEXT = 100_000; // characters. The rest is compared by its digest.
const PLAIN = [Object.prototype, null];

function textOf(value) {
  const text = typeof value === "string" ? JSON.stringify(value) : String(value);
  if (text.length <= LONGEST_TEXT) {
    return text;
  }
  const digest = require("node:crypto").createHash("sha256").update(text).digest("hex");
  return `${text.slice(0, LONGEST_TEXT)}#${digest}`;
}

/** Walks one value, and runs each iterator within the value to its end. Most methods are steps. */
class Outliner {
  unfinished = null; // the type of the first such iterator, or promise
  finishing = 0; // seconds that those took
  partsLeft = MOST_PARTS;
  isPartial = false;
  around = new Set(); // the values that hold the present one

  constructor(canWait) {
    this.canWait = canWait;
  }

  /** The field `value` of a reply. */
  *answer(value) {
    const outline = yield* this.outline(value);
    return { outline, nothing: value === undefined, partial: this.isPartial };
  }

  *outline(value) {
    if (this.around.has(value)) {
      return null;
    }
    if (--this.partsLeft > 0 && !isObject(value)) {
      return Number.isFinite(value) ? value : textOf(value);
    }
    if (this.partsLeft > 0 && this.around.size < DEEPEST) {
      this.around.add(value);
      try {
        return yield* this.byKind(value);
      } catch {
        // Any getter of the user's may throw.
      } finally {
        this.around.delete(value);
      }
    }
    this.isPartial = true;
    return null;
  }

  *byKind(value) {
    if (typeof value === "function") {
      return "a function";
    }
    if (util.types.isPromise(value) && this.canWait) {
      return yield* this.outline(yield* this.finished(value, awaited(value)));
    }
    if (isIterator(value, this.canWait)) {
      return yield* this.outline(yield* this.finished(value, itemsOf(value, true)));
    }
    if (util.types.isAnyArrayBuffer(value)) {
      return yield* this.listed(new Uint8Array(value));
    }
    if (Array.isArray(value) || util.types.isTypedArray(value)) {
      return yield* this.listed(value);
    }
    if (util.types.isSet(value)) {
      return (yield* this.listed([...value])).map((item) => JSON.stringify(item)).sort();
    }
    if (util.types.isMap(value)) {
      return yield* this.keyed([...value]);
    }
    if (PLAIN.includes(Object.getPrototypeOf(value))) {
      return yield* this.keyed(Object.entries(value));
    }
    return yield* this.fields(value);
  }

  *finished(value, steps) {
    const start = now();
    const result = yield* steps;
    this.finishing += (now() - start) / 1e3;
    this.unfinished ??= value[Symbol.toStringTag] ?? "iterator";
    return result;
  }

  *listed(items) {
    const outlines = [];
    for (const item of items.slice(0, MOST_PARTS)) {
      outlines.push(yield* this.outline(item));
    }
    return outlines;
  }

  /** A property that holds `undefined` reads just as one that is absent. */
  *keyed(entries) {
    const outlines = {};
    for (const [key, item] of entries.slice(0, MOST_PARTS)) {
      const name = isObject(key) ? JSON.stringify(yield* this.outline(key)) : textOf(key);
      if (item !== undefined) {
        outlines[`[${name}]`] = yield* this.outline(item);
      }
    }
    return outlines;
  }

  /** An instance's properties. How it prints stands in for them, if it has none, as a URL does. */
  *fields(instance) {
    const fields = {};
    for (const [name, item] of Object.entries(instance)) {
      fields[`.${name}`] = yield* this.outline(item);
    }
    if (Object.keys(fields).length > 0) {
      return fields;
    }
    const printed = instance instanceof Error ? String(instance) : util.inspect(instance);
    this.isPartial ||= printed.endsWith("{}");
    return printed.endsWith("{}") ? null : { ".inspect()": printed };
  }
}

function* awaited(promise) {
  return yield promise;
}

module.exports = { Outliner };
