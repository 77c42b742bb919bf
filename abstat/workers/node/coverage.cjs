// Telling abstat's trace which functions a row has run. machine/javascript_calls.py reads this.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { Inspector, pathOf } = require("./inspector.cjs");

const FOLDER = process.env.ABSTAT_SCRIPTS; // set only in a traced run
let inspector;

/** Begins to note each function that runs, if this worker is traced. */
function start() {
  if (FOLDER) {
    inspector = new Inspector();
    inspector.ask("Profiler.enable");
    inspector.ask("Profiler.startPreciseCoverage", { callCount: false, detailed: false });
  }
}

/** Logs all that has run as this row's. Unless it `readsSources`, the code was a recording's. */
function note(row, { readsSources = false } = {}) {
  const { result } = inspector.ask("Profiler.takePreciseCoverage");
  const byId = new Map(inspector.scripts().map((script) => [script.scriptId, script]));
  const scripts = [];
  for (const { scriptId, url, functions } of result) {
    const script = byId.get(scriptId);
    if (!script || !url || url.startsWith("node:")) {
      continue;
    }
    const text = path.join(FOLDER, script.hash);
    if (!fs.existsSync(text)) {
      fs.writeFileSync(text, inspector.textOf(script), "utf16le"); // in which V8 counts offsets
    }
    const ranges = functions.map((each) => each.ranges[0]).filter((range) => range.count > 0);
    const ran = ranges.map((range) => [range.startOffset, range.endOffset]);
    scripts.push({ file: pathOf(url), text: script.hash, ran });
  }
  const entry = { row, scripts, reads_sources: readsSources };
  fs.appendFileSync(path.join(FOLDER, "log"), `${JSON.stringify(entry)}\n`);
}

module.exports = { note, start };
