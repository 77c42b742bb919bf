// A suite's first process, which lists the rows, or starts a process for the file of each.
//
// Listing runs each file once with the project's own tools, and keeps a *recording* of the code that
// those made. Later lives play the recording, so nothing is transformed again.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { Refusal, quit, receive, send } = require("./channel.cjs");

const INDEX = "index.json";
const FILE_ENDING = /(\.bench(mark)?)?\.\w+$/;

const toolOf = (key) => require(`../../tools/${key}/worker.cjs`);
const countThreads = () => fs.readdirSync("/proc/self/task").length;

/**
 * The reply to `load`. A row is called `sort > small` if its file is src/sort.bench.ts. Where two
 * files would give the same name, each has its whole place instead of `sort`.
 */
function listingOf(files) {
  const stemOf = (file) => path.basename(file.path).replace(FILE_ENDING, "");
  const namesakes = new Map();
  for (const file of files) {
    for (const { title } of file.rows) {
      const name = `${stemOf(file)} > ${title}`;
      namesakes.set(name, (namesakes.get(name) ?? new Set()).add(file.place));
    }
  }
  const listing = { rows: [], skipped: {} };
  for (const file of files) {
    for (const { key, title, number, skipped } of file.rows) {
      const isAlone = namesakes.get(`${stemOf(file)} > ${title}`).size === 1;
      const repeat = number > 1 ? ` (${number})` : "";
      const name = `${isAlone ? stemOf(file) : file.place} > ${title}${repeat}`;
      if (skipped) {
        listing.skipped[name] = skipped;
      } else {
        listing.rows.push({ key, name, file: path.relative(process.cwd(), file.path) });
      }
    }
    Object.assign(listing.skipped, file.skipped);
  }
  return listing;
}

async function record(load) {
  fs.rmSync(load.recording, { recursive: true, force: true });
  fs.mkdirSync(load.recording, { recursive: true });
  const files = await toolOf(load.tool).record(load);
  files.sort((one, other) => (one.place < other.place ? -1 : 1));
  fs.writeFileSync(path.join(load.recording, INDEX), JSON.stringify(files));
  return files;
}

/** Has a process for one file answer this request and more. Gives the first that it leaves. */
function serveFromFile(file, request, load, pipes, threads) {
  const task = path.join(load.folder, "task.json");
  fs.writeFileSync(task, JSON.stringify({ load, file, request, threads }));
  const argv = [...process.execArgv, ...file.flags, path.join(__dirname, "file.cjs"), task, 3, 4];
  const { status, signal } = spawnSync(process.execPath, argv, { stdio: [0, 1, 2, ...pipes] });
  if (signal) {
    throw new Refusal(`${file.place} was ended by ${signal}`);
  }
  if (status !== 0) {
    quit(status);
  }
  return JSON.parse(fs.readFileSync(task, "utf8")).request;
}

/** Answers the `load` request, and all that follow. */
async function serveSuite(load, pipes) {
  const index = path.join(load.recording, INDEX);
  const files = load.records ? await record(load) : JSON.parse(fs.readFileSync(index, "utf8"));
  await fs.promises.access(index); // which starts the last of Node's own threads
  const threads = countThreads();
  send(listingOf(files));
  let request = receive();
  while (request.request !== "stop") {
    const file = files.find(({ rows }) => rows.some(({ key }) => key === request.row));
    request = serveFromFile(file, request, load, pipes, threads);
  }
  send({});
  quit(0);
}

module.exports = { countThreads, serveSuite, toolOf };
