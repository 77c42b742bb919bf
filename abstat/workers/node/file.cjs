// The process that loads one of a suite's files. Each row then runs in a fork of its own, so no row
// finds the compiler warmed, or misled, by another.
//
//     node file.cjs TASK REQUESTS REPLIES
//
// TASK is a file that holds the request to begin with. A process that is done leaves the next there.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { Refusal, fail, open, quit, receive, send } = require("./channel.cjs");
const cold = require("./cold.cjs");
const coverage = require("./coverage.cjs");
const { Host, Unmeasurable, withRow } = require("./hosts.cjs");
const { cpuSeconds, now, requestOver } = require("./loops.cjs");
const { countThreads, toolOf } = require("./suite.cjs");

const BY_SIGNAL = 128; // as in fork.c
const MOST_EARLIER_CALLS = 2 ** 15; // of a row whose state another needs
const EARLIER_TIME = 0.05; // seconds, after which no more of such calls begin
const SHORTEST_REFERENCE = 1e-6; // seconds. Below this, a tool's own loop decides its figure.

const addon = { exports: {} };
process.dlopen(addon, path.join(__dirname, "_fork.so"));
process.reallyExit = addon.exports.quit;

open();
const taskFile = process.argv.pop();
const readTask = () => JSON.parse(fs.readFileSync(taskFile, "utf8"));
const { load, file, threads, request: firstRequest } = readTask();

/** A fork would lack other threads, and would share sockets and children with the next fork. */
function canFork() {
  const hasLoader = /--(import|loader|experimental-loader)\b/.test(process.env.NODE_OPTIONS ?? "");
  const hasHandles = /Req|Job|Process|TCP|UDP|Port/.test(process.getActiveResourcesInfo().join());
  return countThreads() <= threads && !hasLoader && !hasHandles;
}

class Player extends Host {
  request = firstRequest;
  isReady = false;
  earlierCalls = {}; // made of each row that this one needs, by its turn
  loading = 0; // CPU seconds that the file took to load, if this is a fork
  reply = null; // to send once the row has been torn down

  /** The listing of the row that is asked for, if it is one of this file's. */
  get row() {
    return file.rows.find(({ key }) => key === this.request.row);
  }

  /** Says that the file is loaded. This returns once for each row, in that row's process. */
  ready() {
    if (this.isReady) {
      return;
    }
    this.isReady = true;
    globalThis.gc();
    const loading = cpuSeconds();
    while (canFork()) {
      const status = addon.exports.forkAndWait();
      if (status < 0) {
        // In the child; or here, if Linux refuses to fork. A child's first collection copies all
        // its pages, which must not happen in a block.
        globalThis.gc();
        Object.defineProperty(process, "pid", { value: Number(fs.readlinkSync("/proc/self")) });
        this.loading = loading;
        return;
      }
      if (status > BY_SIGNAL) {
        fail(new Refusal(`${this.row.title} was ended by signal ${status - BY_SIGNAL}`));
      }
      this.request = readTask().request;
      if (status !== 0 || !this.row) {
        quit(status);
      }
    }
  }

  *steps(benchmark, { turn }) {
    if (!this.isReady && benchmark.canWait) {
      yield requestOver();
    }
    this.ready();
    try {
      if (this.reply) {
        return;
      }
      if (turn === this.row.turn) {
        this.reply = yield* withRow(benchmark, (row) => this.answer(row, benchmark));
      } else if (this.row.after.includes(turn)) {
        yield* withRow(benchmark, (row) => this.leaveState(row, turn));
      }
    } catch (error) {
      if (turn !== this.row.turn) {
        return; // that row's own trial will say
      }
      if (!(error instanceof Unmeasurable)) {
        fail(error); // the tool would only note the error, and go on
      }
      this.reply = { unmeasured: error.message };
    }
    if (this.reply && !benchmark.lingers) {
      this.end();
    }
  }

  /** Calls an earlier row, which may fill a cache one key at a time. A trial finds how often. */
  *leaveState(row, turn) {
    const agreed = this.request.earlier_calls?.[turn];
    const deadline = agreed ? Infinity : now() + (1e3 * EARLIER_TIME) / this.row.after.length;
    yield* row.callFirst({ isEndless: true });
    let made = 1;
    while (made < (agreed ?? MOST_EARLIER_CALLS) && now() < deadline) {
      yield* row.time(made);
      made *= 2;
    }
    this.earlierCalls[turn] = made;
  }

  /** Runs the row, and gives the last reply. */
  *answer(row, benchmark) {
    const { request } = this;
    if (request.calls) {
      yield* row.keepCalling(request);
      return {};
    }
    if (request.cold) {
      return yield* cold.coldRun(row, request, this.loading);
    }
    if (request.request === "try") {
      return { ...(yield* tried(row, benchmark, request)), earlier_calls: this.earlierCalls };
    }
    send({ ...(yield* row.enter(request)), pid: process.pid });
    for (let next = receive(); next.request !== "leave"; next = receive()) {
      send(yield* row.answer(next));
    }
    return {};
  }

  /** Says that the tool has finished. This never returns. */
  end(why = "A benchmark must have the same name in every run.") {
    if (!this.reply) {
      fail(new Refusal(`${file.place} ended before it had run ${this.row.title}. ${why}`));
    }
    if (this.request.calls) {
      coverage.note(this.request.row);
    }
    send(this.reply);
    fs.writeFileSync(taskFile, JSON.stringify({ request: receive() }));
    quit(0);
  }
}

function* tried(row, benchmark, { seconds, longest_warmup: longestWarmup }) {
  const call = row.target.bind(row.owner);
  const shown = yield* row.examine();
  benchmark.check?.(row.firstValue);
  const reply = { ...shown, ...(yield* row.findWarmup(longestWarmup)), drained: row.drained };
  if (row.isFresh || shown.leaves) {
    return reply;
  }
  const start = { wall: now() / 1e3, cpu: cpuSeconds() };
  const reference = yield* benchmark.reference(call, seconds, row.isAsync);
  const crowding = (now() / 1e3 - start.wall) / (cpuSeconds() - start.cpu);
  if (reference >= SHORTEST_REFERENCE || row.drained) {
    return { ...reply, reference, crowding };
  }
  return reply;
}

async function main() {
  const player = new Player(file.place, load.top);
  process.on("exit", () => player.end());
  // No row's process runs the end of its file, where that might clear up.
  process.env.TMPDIR = path.join(load.folder, "tmp");
  fs.mkdirSync(process.env.TMPDIR, { recursive: true });
  await fs.promises.access(taskFile); // which starts the last of Node's own threads
  coverage.start();
  if (load.counts) {
    cold.startCounting();
  }
  await toolOf(load.tool).play(file, player, load);
}

main().catch(fail);
