// The worker for JavaScript. docs/workers.md describes how it and abstat talk.
//
// sources.py gives Node its flags, and says why.
"use strict";

const channel = require("./channel.cjs");

async function main() {
  const pipes = channel.open();
  channel.send({ protocol: 1, pid: process.pid, abilities: ["value", "cold", "profile"] });
  const load = channel.receive();
  if (load.kind === "suite") {
    return require("./suite.cjs").serveSuite(load, pipes);
  }
  return require("./steps.cjs").drive(require("./kernel.cjs").serveKernel(load));
}

main().catch(channel.fail);
