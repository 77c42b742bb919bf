// Starts a project's own vitest as `vitest bench` would, but with vitest_runner.mjs as its runner.
//
//     node vitest_main.mjs VITEST_FOLDER [arguments of `vitest bench`]
//
// ABSTAT_VITEST holds the request that vitest.py describes. A runner cannot be named on vitest's
// command line, and only its API reaches every project of a workspace.

import { subscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const RUNNER = fileURLToPath(new URL("vitest_runner.mjs", import.meta.url));

const [vitestFolder, ...userArguments] = process.argv.slice(2);
const request = JSON.parse(process.env.ABSTAT_VITEST);

function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Give a project abstat's runner, unless it could not be measured with that. */
function adopt(project) {
  if (project.config.browser?.enabled) {
    fail("abstat cannot run benchmarks in vitest's browser mode; leave them out with --project");
  }
  if (project.config.runner) {
    fail(`abstat needs a runner of its own, and vitest is set to use ${project.config.runner}`);
  }
  project.config.runner = RUNNER;
}

/** What went wrong outside any benchmark, such as a file that does not load. */
function errorsOf(vitest) {
  const errors = [];
  for (const file of vitest.state.getFiles()) {
    for (const error of file.result?.errors ?? []) {
      errors.push(`${file.name}: ${error.message}`);
    }
  }
  for (const error of vitest.state.getUnhandledErrors()) {
    errors.push(error.stack ?? error.message);
  }
  return errors;
}

// vite leaves helpers such as esbuild running, which would look like a benchmark's unfinished work.
const children = [];
subscribe("child_process", (message) => children.push(message.process));

async function endChildren() {
  for (const child of children) {
    child.ref();
    if (child.kill("SIGKILL")) {
      await once(child, "exit");
    }
  }
}

// vitest's command line sets these.
process.env.TEST = "true";
process.env.VITEST = "true";
process.env.NODE_ENV ??= "test";

const api = await import(pathToFileURL(path.join(vitestFolder, "dist", "node.js")));
const { filter, options } = api.parseCLI(["vitest", "bench", ...userArguments]);
const vitest = await api.createVitest("benchmark", {
  ...options,
  watch: false,
  ui: false,
  api: false, // both revisions would want its port
  cache: false,
  passWithNoTests: true,
});
vitest.reporters = []; // they would write the project's own result files
vitest.projects.forEach(adopt);
try {
  await vitest.start(request.files ?? filter);
} catch (error) {
  if (error.code !== "VITEST_FILES_NOT_FOUND") {
    throw error;
  }
}
const errors = errorsOf(vitest);
await vitest.close();
await endChildren();
if (errors.length > 0) {
  fail(errors.join("\n"));
}
process.exit(0); // a plugin may have left a timer running
