// Loaded into each of vitest's own workers, to list its file's benchmarks and record its messages.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const v8 = require("node:v8");
const { Lister } = require("../../workers/node/hosts.cjs");
const { listen } = require("./conversation.cjs");
const { extensions } = require("./runner.cjs");

const { load, flags: ownFlags, inherited } = JSON.parse(process.env.ABSTAT_RECORDING);
const isOwn = (flag) => ownFlags.includes(flag) || flag.includes(__filename);
const flags = process.execArgv.filter((flag) => !isOwn(flag));
process.execArgv = flags; // or a benchmark's own children would be tapped too

const isVitests = ([name, value]) => inherited[name] !== value && !/^(ABSTAT_|TMPDIR)/.test(name);
const start = {
  entry: process.argv[1],
  variables: Object.fromEntries(Object.entries(process.env).filter(isVitests)),
  directory: process.cwd(),
};
const messages = listen();

function listerFor(file) {
  const relative = path.relative(load.directory, file.filepath);
  // From version 5, vitest makes a project for benchmarks out of each of the user's.
  const project = (file.projectName ?? "").replace(/^bench$| \(bench\)$/, "");
  const lister = new Lister(project ? `${project}:${relative}` : relative, load.top);
  lister.end = (_, skipped) => {
    const output = path.join(load.recording, `worker-${process.pid}`);
    const { place, rows } = lister;
    fs.writeFileSync(output, v8.serialize({ ...start, messages }));
    const listed = { place, path: file.filepath, flags, rows, skipped, output };
    fs.writeFileSync(`${output}.rows`, JSON.stringify(listed));
  };
  return lister;
}

globalThis.__abstat_vitest = extensions(listerFor, load);
