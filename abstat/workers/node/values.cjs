// The iterators that a call returns, which must be run to their end.
"use strict";

const { now } = require("./loops.cjs");

const ENDLESS_AFTER = 1.0; // seconds, as for Python

function isObject(value) {
  return (typeof value === "object" && value !== null) || typeof value === "function";
}

/** True of an iterator, a stream, and any other iterable that does not know its size. */
function isLazy(value) {
  if (!isObject(value)) {
    return false;
  }
  const isIterable = Symbol.iterator in value || Symbol.asyncIterator in value;
  return isIterable && !("length" in value) && !("size" in value);
}

/** Of the lazy values, those that are used up as they are read. A collection is not. */
function isIterator(value, canWait) {
  return isLazy(value) && typeof value.next === "function" && (canWait || Symbol.iterator in value);
}

/** An iterator's items, or null if they do not end in time. */
function* itemsOf(iterable, keep) {
  const deadline = now() + 1e3 * ENDLESS_AFTER;
  const iterator = (iterable[Symbol.iterator] ?? iterable[Symbol.asyncIterator]).call(iterable);
  const items = [];
  for (let step = yield iterator.next(); !step.done; step = yield iterator.next()) {
    if (keep) {
      items.push(step.value);
    }
    if (now() > deadline) {
      yield iterator.return?.();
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

module.exports = { isIterator, isLazy, isObject, itemsOf, runToEnd, runToEndAsync };
