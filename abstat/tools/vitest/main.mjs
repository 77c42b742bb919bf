// Starts a project's own vitest as `vitest bench` would, with abstat's runner and its tap.
//
// ABSTAT_RECORDING holds the `load` request. A runner cannot be named on vitest's command line, and
// only vitest's API reaches every project of a workspace.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const TAP = fileURLToPath(new URL("tap.cjs", import.meta.url));
const NO_TIMEOUT = 2 ** 31 - 1; // milliseconds
// vite serves only files within the project, so these are written there.
const RUNNER_UP_TO_4 = `
import { NodeBenchmarkRunner } from "vitest/runners";
import * as suite from "vitest/suite";
export default globalThis.__abstat_vitest.benchmarkRunner(NodeBenchmarkRunner, suite);`;
const RUNNER = `
import { TestRunner, expect } from "vitest";
export default globalThis.__abstat_vitest.testRunner(TestRunner, expect);`;
const PROVIDER = "export default globalThis.__abstat_vitest.provider;";

const request = JSON.parse(process.env.ABSTAT_RECORDING);
const { load, flags } = request;
const hasTests = load.major >= 5;

function fail(message) {
  console.error(message);
  process.exit(1);
}

function written(name, text) {
  const file = path.join(load.recording, name);
  fs.writeFileSync(file, text);
  return file;
}

/** Gives a project abstat's runner, and a process for each file. */
function adopt({ config }) {
  if (config.browser?.enabled) {
    fail("abstat cannot run benchmarks in vitest's browser mode; leave them out with --project");
  }
  if (config.runner && !config.runner.startsWith(load.recording)) {
    fail(`abstat needs a runner of its own, and vitest is set to use ${config.runner}`);
  }
  config.runner = written("runner.mjs", hasTests ? RUNNER : RUNNER_UP_TO_4);
  if (hasTests) {
    // This also keeps vitest from counting each use of an import.
    const provider = written("provider.mjs", PROVIDER);
    Object.assign(config.benchmark, { provider, suppressExportGetterWarnings: true });
  }
  const theirs = config.execArgv ?? config.poolOptions?.[config.pool]?.execArgv ?? [];
  const execArgv = [...new Set([...flags, `--require=${TAP}`]), ...theirs];
  Object.assign(config, { pool: "forks", isolate: true, retry: 0, testTimeout: NO_TIMEOUT });
  if (load.major >= 4) {
    config.execArgv = execArgv;
  } else {
    config.poolOptions = { forks: { execArgv, isolate: true } };
  }
}

/** vitest's API would ignore a flag that its command line refuses. */
function checkFlags() {
  const flagsIn = (text) => text.match(/(?<![\w-])--?[a-z][\w-]*/gi) ?? [];
  const spelling = (flag) => flag.replace(/^--no-|-/g, "").toLowerCase();
  const given = load.arguments
    .filter((word) => word.startsWith("-"))
    .map((word) => flagsIn(word)[0]);
  if (given.length > 0) {
    const help = [path.join(load.package, "vitest.mjs"), "bench", "--help"];
    const known = flagsIn(execFileSync(process.execPath, help).toString()).map(spelling);
    const unknown = given.find((flag) => flag && !known.includes(spelling(flag)));
    if (unknown) {
      fail(`vitest: \`vitest bench\` has no flag ${unknown}`);
    }
  }
}

/** What went wrong outside any benchmark, such as a file that does not load. */
function errorsOf(vitest) {
  const errors = [];
  for (const file of vitest.state.getFiles()) {
    for (const error of file.result?.errors ?? []) {
      errors.push(`${file.name}: ${error.message}`);
    }
  }
  return errors;
}

function configsOf(vitest) {
  const configs = [vitest, ...vitest.projects].map((each) => (each.vite ?? each.server)?.config);
  return configs.flatMap((config) => config?.configFileDependencies ?? []);
}

checkFlags();
process.env.ABSTAT_RECORDING = JSON.stringify({ ...request, inherited: process.env });
// vitest's command line sets these.
process.env.TEST = "true";
process.env.VITEST = "true";
process.env.NODE_ENV ??= "test";
// vitest hands its workers the transformed modules as temporary files.
const temporary = path.join(load.recording, "tmp");
fs.mkdirSync(temporary);
process.env.TMPDIR = temporary;

const api = await import(pathToFileURL(path.join(load.package, "dist", "node.js")));
const { filter, options } = api.parseCLI(["vitest", "bench", ...load.arguments]);
const settings = {
  ...options,
  watch: false,
  ui: false,
  api: false, // both revisions would want its port
  cache: false,
  coverage: { enabled: false },
  passWithNoTests: true,
};
const vitest = await (hasTests
  ? api.createVitest({ ...settings, benchmarkOnly: true })
  : api.createVitest("benchmark", settings));
vitest.reporters = []; // they would write the project's own result files
// Older versions take the pool's settings from the top config.
const projects = [vitest, ...vitest.projects];
new Map(projects.map((project) => [project.config, project])).forEach(adopt);
try {
  await vitest.start(filter);
} catch (error) {
  if (error.code !== "VITEST_FILES_NOT_FOUND") {
    throw error;
  }
}
const errors = errorsOf(vitest);
written("configs", JSON.stringify(configsOf(vitest)));
fs.renameSync(temporary, `${temporary}-kept`); // since closing deletes them
await vitest.close();
fs.rmSync(temporary, { recursive: true, force: true });
fs.renameSync(`${temporary}-kept`, temporary);
if (errors.length > 0) {
  fail(errors.join("\n"));
}
process.exit(0); // a plugin may have left a timer running
