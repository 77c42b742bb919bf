// Asking V8's inspector, which answers at once when it is in the same thread.
"use strict";

const { fileURLToPath } = require("node:url");

class Inspector {
  constructor() {
    this.session = new (require("node:inspector").Session)();
    this.session.connect();
  }

  ask(method, parameters = {}) {
    let reply;
    this.session.post(method, parameters, (_, result) => (reply = result));
    return reply;
  }

  /** An array that holds each script which V8 has compiled, and gains those that it will. */
  scripts() {
    const scripts = [];
    this.session.on("Debugger.scriptParsed", ({ params }) => scripts.push(params));
    this.ask("Debugger.enable", { maxScriptsCacheSize: 2 ** 31 });
    this.ask("Debugger.setSkipAllPauses", { skip: true });
    return scripts;
  }

  textOf({ scriptId }) {
    return this.ask("Debugger.getScriptSource", { scriptId }).scriptSource;
  }

  close() {
    this.session.disconnect();
  }
}

/** The path of a script that has one. Any other keeps its URL. */
const pathOf = (url) => (url.startsWith("file:") ? fileURLToPath(url) : url);

module.exports = { Inspector, pathOf };
