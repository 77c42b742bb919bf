// What a call returns: iterators that must be run to their end, and values to compare.
"use strict";

const util = require("node:util");
const v8 = require("node:v8");
const { Refusal } = require("./channel.cjs");
const { serialised } = require("./inputs.cjs");
const { now } = require("./loops.cjs");

const ENDLESS_AFTER = 1.0; // seconds, as for Python
const SERIALISED_WHOLE = /^(Object|Array|Map|Set|Date|RegExp|ArrayBuffer|\w*Error)$/;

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

module.exports = { areAlike, frozen, isLazy, isObject, itemsOf, runToEnd, runToEndAsync };
