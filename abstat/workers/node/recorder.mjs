// Loaded before a script, to list the script's benchmarks and to record its modules.
//
// ABSTAT_RECORDING holds the `load` request, the script's `place`, and the path `output` that begins
// the names of the files to write. A kernel has no tool.

import fs from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { described } from "./channel.cjs";
import { Lister } from "./hosts.cjs";
import { Inspector, pathOf } from "./inspector.cjs";
import { resolveImport } from "./resolve.mjs";
import { toolOf } from "./suite.cjs";

const SPECIFIER = /\b(?:from|import|require)\s*\(?\s*["'`]([^"'`\n]+)["'`]/g;

const { load, script, place, output } = JSON.parse(process.env.ABSTAT_RECORDING);
delete process.env.ABSTAT_RECORDING;
process.execArgv.length = 0; // or the script's own children would be recorded in its place

const lister = new Lister(place, load.top);
if (load.tool) {
  await toolOf(load.tool).takeOver(script, lister, output);
}
const inspector = new Inspector();
const loadedBefore = new Set();
const scripts = inspector.scripts();
scripts.forEach(({ url }) => loadedBefore.add(url));

/** Where each specifier in a text leads. Words that only look like one lead nowhere. */
function targetsIn(text, resolve) {
  const targets = {};
  for (const [, specifier] of text.matchAll(SPECIFIER)) {
    try {
      targets[specifier] ??= resolve(specifier);
    } catch {}
  }
  return targets;
}

function ownModules() {
  const modules = {};
  for (const each of scripts) {
    const file = pathOf(each.url);
    const isOwn = file.startsWith("/") && !file.includes("/node_modules/");
    if (!isOwn || loadedBefore.has(each.url) || file.startsWith(output) || !fs.existsSync(file)) {
      continue;
    }
    const text = inspector.textOf(each);
    const parent = pathToFileURL(file).href;
    modules[file] ??= {
      text,
      isModule: each.isModule,
      imports: targetsIn(text, (specifier) => resolveImport(specifier, parent)),
      requires: each.isModule ? {} : targetsIn(text, createRequire(file).resolve),
    };
  }
  return modules;
}

let error;
process.on("uncaughtExceptionMonitor", (thrown) => (error ??= described(thrown)));
process.on("exit", () => {
  fs.writeFileSync(`${output}.modules`, JSON.stringify(ownModules()));
  fs.writeFileSync(`${output}.rows`, JSON.stringify({ rows: lister.rows, error }));
});
