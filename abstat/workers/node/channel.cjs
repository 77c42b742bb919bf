// The pipes to abstat, and the ways in which a worker ends.
"use strict";

const fs = require("node:fs");
const util = require("node:util");

const FRAMES_SHOWN = 3;

// Held from the start, since a benchmark may replace them.
const { readSync, writeSync } = fs;
const { parse, stringify } = JSON;

/** A fault in what the user gave, whose message says all. */
class Refusal extends Error {}

const chunk = Buffer.alloc(1 << 16);
let unread = Buffer.alloc(0);
let pipes = [];

/** Takes the pipes from the command line, and has any stray error end the worker. */
function open() {
  pipes = process.argv.splice(-2).map(Number);
  process.on("uncaughtException", fail);
  return pipes;
}

function send(reply) {
  let unsent = Buffer.from(`${stringify(reply)}\n`);
  while (unsent.length > 0) {
    unsent = unsent.subarray(writeSync(pipes[1], unsent));
  }
}

/** Waits for a request. This blocks the event loop, so nothing runs in another variant's block. */
function receive() {
  const parts = [unread];
  while (!parts.at(-1).includes("\n")) {
    const size = readSync(pipes[0], chunk);
    if (size === 0) {
      quit(0);
    }
    parts.push(Buffer.from(chunk.subarray(0, size)));
  }
  const data = Buffer.concat(parts);
  const end = data.indexOf("\n");
  unread = data.subarray(end + 1);
  return parse(data.toString("utf8", 0, end));
}

/** Ends the process with no more of the user's code. */
function quit(status) {
  process.reallyExit(status);
}

/** An error's message, and the last few places in the user's files that led to the error. */
function described(error) {
  if (error instanceof Refusal) {
    return error.message;
  }
  const lines = String(error?.stack ?? util.inspect(error)).split("\n");
  const isFrame = (line) => /^\s+at /.test(line);
  const frames = lines.filter((line) => isFrame(line) && /\//.test(line));
  const users = frames.filter((line) => !isAbstats(line) && !line.includes("node:"));
  const text = lines.filter((line) => line.trim() && !isFrame(line));
  return [...text, ...users.slice(0, FRAMES_SHOWN)].join("\n");
}

/** Whether a text names a file of this worker, or of one of its tools. */
function isAbstats(text) {
  return text.includes(__dirname.replace(/workers\/node$/, ""));
}

function fail(error) {
  writeSync(2, `${described(error)}\n`);
  quit(1);
}

module.exports = { Refusal, described, fail, isAbstats, open, quit, receive, send };
