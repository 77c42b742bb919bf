// Code that waits for promises where its caller can, and runs straight through where it cannot.
//
// A script may run its benchmarks synchronously, and change their input as soon as they return.
// So a row's work is written as "steps": generators that say `yield` in place of `await`.
"use strict";

const isPromise = (value) => typeof value?.then === "function";

/** Runs some steps. The result is a promise only if a step has had to wait. */
function drive(steps, canWait = true) {
  function goOn(step) {
    while (!step.done) {
      if (canWait && isPromise(step.value)) {
        return Promise.resolve(step.value).then(
          (value) => goOn(steps.next(value)),
          (error) => goOn(steps.throw(error)),
        );
      }
      step = steps.next(step.value);
    }
    return step.value;
  }
  return goOn(steps.next());
}

module.exports = { drive, isPromise };
