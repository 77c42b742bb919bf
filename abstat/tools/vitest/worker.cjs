// vitest's part in abstat's worker.
//
// To list the rows, vitest runs as usual, and tap.cjs records what each of its own workers is told.
// A life starts such a worker with no vitest behind it, and tells it the same.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const v8 = require("node:v8");
const { quit } = require("../../workers/node/channel.cjs");
const { replay } = require("./conversation.cjs");

function record(load) {
  const env = {
    ...process.env,
    ABSTAT_RECORDING: JSON.stringify({ load, flags: process.execArgv }),
  };
  const main = path.join(__dirname, "main.mjs");
  const { status } = spawnSync(process.execPath, [main], { env, stdio: "inherit" });
  if (status !== 0) {
    quit(1); // vitest has said why
  }
  const listed = fs.readdirSync(load.recording).filter((name) => name.endsWith(".rows"));
  return listed.map((name) => JSON.parse(fs.readFileSync(path.join(load.recording, name))));
}

async function play(file, player, load) {
  const { entry, variables, directory, messages } = v8.deserialize(fs.readFileSync(file.output));
  // So that a trace shows the rows to depend on these.
  JSON.parse(fs.readFileSync(path.join(load.recording, "configs"))).forEach((config) =>
    fs.readFileSync(config),
  );
  Object.assign(process.env, variables);
  process.chdir(directory);
  process.argv[1] = entry;
  globalThis.__abstat_vitest = require("./runner.cjs").extensions(() => player, load);
  const start = replay(messages);
  await import(pathToFileURL(entry).href);
  start();
}

module.exports = { play, record };
