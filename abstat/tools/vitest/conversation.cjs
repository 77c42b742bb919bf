// What vitest and one of its workers say to each other: recording that, and playing vitest's part.
//
// Most messages are the worker's questions, as for a transformed module, and vitest's answers. The
// rest start the worker, and give it its file.
"use strict";

const v8 = require("node:v8");

/** A question or an answer, in whichever form it travels. Any other message gives null. */
function callIn(message) {
  const isBytes = ArrayBuffer.isView(message) || message?.type === "Buffer";
  const call = isBytes ? v8.deserialize(Buffer.from(message)) : message;
  return call?.t === "q" || call?.t === "s" ? { ...call, isBytes } : null;
}

/** An array that gains each message of this process, as `sent` or as `received`. */
function listen() {
  const messages = [];
  const { send, emit } = process;
  process.send = (message, ...rest) => {
    const call = callIn(message);
    // Reports of progress are large, and get no answer that matters.
    if (!call?.m?.startsWith("on")) {
      messages.push({ sent: call ?? "other" });
    }
    return send.call(process, message, ...rest);
  };
  process.emit = (event, message, ...rest) => {
    if (event === "message") {
      messages.push({ received: structuredClone(callIn(message) ?? message) });
    }
    return emit.call(process, event, message, ...rest);
  };
  return messages;
}

/** Keys for a question, the most exact first. Which module asks first may depend on the row. */
const keysOf = ({ m: method, a: args }) =>
  [2, 1].map((count) => JSON.stringify([method, ...args.slice(0, count)]));

/** Stands in for vitest. Gives a function that begins, once the worker is listening. */
function replay(messages) {
  const questions = new Map(); // by id
  const answers = new Map(); // by key
  const orders = [[]]; // those that follow each of the worker's other messages
  for (const { sent, received } of messages) {
    if (sent === "other") {
      orders.push([]);
    } else if (sent) {
      questions.set(sent.i, sent);
    } else if (received.t !== "s") {
      orders.at(-1).push(received);
    } else if (questions.has(received.i)) {
      keysOf(questions.get(received.i)).forEach(
        (key) => answers.has(key) || answers.set(key, received),
      );
    }
  }
  const { queueMicrotask } = globalThis;
  const deliver = (message) => queueMicrotask(() => process.emit("message", message));
  const deliverOrders = () => orders.shift()?.forEach(deliver);
  process.send = (message) => {
    const call = callIn(message);
    if (!call) {
      deliverOrders();
    } else if (call.i) {
      const keys = call.m.startsWith("on") ? [] : keysOf(call);
      const { r, e } = keys.map((key) => answers.get(key)).find(Boolean) ?? {};
      const answer = { t: "s", i: call.i, r, ...(e ? { e } : {}) };
      deliver(call.isBytes ? v8.serialize(answer) : answer);
    }
    return true;
  };
  return deliverOrders;
}

module.exports = { listen, replay };
