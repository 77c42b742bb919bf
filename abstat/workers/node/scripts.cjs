// Suites that are scripts for Node, and kernels in TypeScript: recording each, and playing it.
//
//     node scripts.cjs KERNEL OUTPUT TOOLS      records a kernel
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { Refusal, fail } = require("./channel.cjs");

const RECORDER = pathToFileURL(path.join(__dirname, "recorder.mjs")).href;
const NAMES_TYPESCRIPT = /\/[^"'\n]*(?<!\.d)\.[cm]?tsx?["']/;
const LONGEST_REASON = 300; // characters

function resolvedFrom(file, specifier) {
  try {
    return createRequire(file).resolve(specifier);
  } catch {
    return null;
  }
}

/** The flags that let Node load a script: tsx if it is installed, and else Node's own way. */
function loaderFor(script, flags, tools) {
  const hasLoader = flags.some((flag) => /^--(import|loader|require)\b|^-r$|-types$/.test(flag));
  const code = `"${script}" ${fs.readFileSync(script, "utf8")}`;
  if (hasLoader || !NAMES_TYPESCRIPT.test(code)) {
    return [];
  }
  const tsx = resolvedFrom(script, "tsx") ?? (tools && resolvedFrom(`${tools}/`, "tsx"));
  if (tsx) {
    return ["--import", pathToFileURL(tsx).href];
  }
  if (process.allowedNodeEnvironmentFlags.has("--experimental-transform-types")) {
    return ["--experimental-transform-types"];
  }
  if (!process.features.typescript) {
    const name = path.basename(script);
    throw new Refusal(`${name} needs Node.js 22 or later, or the package tsx: npm install -D tsx`);
  }
  return [];
}

/** Runs a script under the recorder. Gives its `rows`, and its `error` if it failed. */
function recordScript(script, flags, program, request) {
  const loader = loaderFor(script, flags, request.load.tools);
  const argv = [...process.execArgv, ...flags, ...loader, "--import", RECORDER, ...program];
  const env = { ...process.env, ABSTAT_RECORDING: JSON.stringify({ ...request, script }) };
  const log = `${request.output}.log`;
  const stderr = fs.openSync(log, "w");
  const { status, signal } = spawnSync(process.execPath, argv, { env, stdio: [0, 1, stderr] });
  fs.closeSync(stderr);
  const listed = `${request.output}.rows`;
  const { rows = [], error } = fs.existsSync(listed) ? JSON.parse(fs.readFileSync(listed)) : {};
  if (status === 0) {
    return { rows };
  }
  if (/ERR_MODULE_NOT_FOUND.*module/.test(error) && /-types$/.test(loader[0])) {
    return { rows, error: `Node.js cannot follow its imports; try npm install -D tsx. ${error}` };
  }
  const printed = fs.readFileSync(log, "utf8").trim().slice(0, LONGEST_REASON);
  return { rows, error: error ?? (printed || `it ended with ${signal ?? `status ${status}`}`) };
}

/** A tool's `record`, for the scripts and the flags of a `load` request. */
function record(load) {
  const files = load.scripts.map((place, index) => {
    const script = fs.realpathSync(place);
    const output = path.join(load.recording, `script-${index}-`);
    const { rows, error } = recordScript(script, load.flags, [script], { load, place, output });
    // Scripts pad their names, to line up what they print.
    rows.forEach((row) => (row.title = row.title.replace(/\s+/g, " ").trim()));
    const file = { place, path: script, flags: load.flags, rows, output, skipped: {} };
    if (error) {
      const reason = error.replaceAll(`${load.top}/`, "").replace(/\s+/g, " ");
      const name = rows.length > 0 ? `the rest of ${place}` : place;
      file.skipped[name] = `it fails: ${reason.slice(0, LONGEST_REASON)}`;
    }
    return file;
  });
  // A script that only runs others would give their rows again.
  const loads = (file, other) =>
    other.path in JSON.parse(fs.readFileSync(`${file.output}.modules`));
  const withRows = files.filter(({ rows }) => rows.length > 0);
  const isRunByAnother = (own) => withRows.some((file) => file !== own && loads(file, own));
  return files.filter((file) => !isRunByAnother(file));
}

/** A tool's `record` and `play`, given the function by which it takes a script's library over. */
function scriptTool(takeOver) {
  async function play(file, player) {
    await takeOver(file.path, player, file.output, { isRecorded: true });
    await require("./modules.cjs").RecordedModules.read(`${file.output}.modules`).run(file.path);
  }
  return { record, play, takeOver };
}

module.exports = { scriptTool };

if (require.main === module) {
  const [kernel, output, tools] = process.argv.slice(2);
  const importing = `await import(${JSON.stringify(pathToFileURL(kernel))}); process.exit(0)`;
  const program = ["--input-type=module", "--eval", importing];
  process.on("uncaughtException", fail);
  const { error } = recordScript(kernel, [], program, { load: { tools }, output });
  if (error) {
    throw new Refusal(error);
  }
}
