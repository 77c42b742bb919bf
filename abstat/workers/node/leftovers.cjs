// The work that a call starts and does not wait for. No block would ever time that work.
"use strict";

const { createHook } = require("node:async_hooks");

class Leftovers {
  timers = [];
  tasks = 0; // promises, callbacks and timers that were made while watching
  hook = createHook({
    init: (id, type, trigger, resource) => {
      this.tasks++;
      if (type === "Timeout" || type === "Immediate") {
        this.timers.push(resource);
      }
    },
  });

  /** Whether a watched call has left a timer, even one that would not keep Node running. */
  get hasTimer() {
    return this.timers.some((timer) => !timer._destroyed);
  }

  /** The kinds of the timers and I/O requests that keep Node running. */
  static pending() {
    const kinds = process.getActiveResourcesInfo();
    return kinds.filter((kind) => /Timeout|Immediate|Req|Job/.test(kind));
  }
}

module.exports = { Leftovers };
