// Running a project's own modules from a recording, as its loader had transformed them.
//
// A recording has each module by its path: its `text`, whether it `isModule` or CommonJS, and the
// URLs that its `imports` and the paths that its `requires` led to. Node loads all other modules.
"use strict";

const fs = require("node:fs");
const { Module, createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const vm = require("node:vm");
const { pathOf } = require("./inspector.cjs");
const { requestOver } = require("./loops.cjs");

const COMMONJS_NAMES = ["exports", "require", "module", "__filename", "__dirname"];

/** An ES module that exports what an object holds. */
function exporting(namespace, identifier) {
  const names = Object.keys(namespace);
  const setAll = () => names.forEach((name) => module.setExport(name, namespace[name]));
  const module = new vm.SyntheticModule(names, setAll, { identifier });
  return module;
}

class RecordedModules {
  modules = new Map(); // promises of ES modules, by URL
  linking = Promise.resolve(); // Node cannot link two graphs that share a module at once
  commonJs = new Map(); // by path
  main = null; // the path of the file that is run as a program

  static read(file) {
    const modules = new RecordedModules();
    modules.recorded = JSON.parse(fs.readFileSync(file, "utf8"));
    return modules;
  }

  /** Runs a file as `node FILE` would. */
  async run(file) {
    this.main = file;
    process.argv[1] = file;
    await requestOver();
    await this.import(file);
  }

  /** The namespace of a file. */
  async import(file) {
    return (await this.evaluated(this.moduleAt(pathToFileURL(file).href))).namespace;
  }

  async evaluated(promise) {
    const module = await promise;
    const linker = (specifier, parent, { attributes }) =>
      this.imported(specifier, pathOf(parent.identifier), attributes);
    const link = () => module.status === "unlinked" && module.link(linker);
    await (this.linking = this.linking.then(link, link));
    await requestOver();
    await module.evaluate();
    return module;
  }

  async imported(specifier, file, attributes) {
    let url = this.recorded[file].imports[specifier];
    if (!url) {
      const { resolveImport } = await import("./resolve.mjs");
      url = resolveImport(specifier, pathToFileURL(file).href);
    }
    return this.moduleAt(url, attributes);
  }

  moduleAt(url, attributes) {
    if (!this.modules.has(url)) {
      this.modules.set(url, this.newModule(url, attributes));
    }
    return this.modules.get(url);
  }

  async newModule(url, attributes = {}) {
    const file = pathOf(url);
    const recorded = this.recorded[file];
    if (!recorded) {
      return exporting(await import(url, { with: attributes }), url);
    }
    if (!recorded.isModule) {
      const exports = this.require(file);
      return exporting({ ...exports, default: exports }, url);
    }
    return new vm.SourceTextModule(recorded.text, {
      identifier: url,
      importModuleDynamically: this.importer(file),
      initializeImportMeta: (meta) => {
        const resolve = (specifier) => recorded.imports[specifier] ?? new URL(specifier, url).href;
        const places = { url, filename: file, dirname: path.dirname(file) };
        Object.assign(meta, places, { resolve, main: file === this.main });
      },
    });
  }

  importer(file) {
    return (specifier, _, attributes) => this.evaluated(this.imported(specifier, file, attributes));
  }

  /** The exports of a recorded CommonJS module. */
  require(file) {
    if (!this.commonJs.has(file)) {
      const module = Object.assign(new Module(file), { filename: file });
      this.commonJs.set(file, module);
      module.require = this.requireFor(file);
      const options = { filename: file, importModuleDynamically: this.importer(file) };
      const body = vm.compileFunction(this.recorded[file].text, COMMONJS_NAMES, options);
      body.call(module.exports, module.exports, module.require, module, file, path.dirname(file));
      module.loaded = true;
    }
    return this.commonJs.get(file).exports;
  }

  requireFor(file) {
    const nodes = createRequire(file);
    const require = (specifier) => {
      const target = this.recorded[file].requires[specifier] ?? nodes.resolve(specifier);
      return this.recorded[target]?.isModule === false ? this.require(target) : nodes(target);
    };
    return Object.assign(require, nodes, { main: this.commonJs.get(this.main) });
  }
}

module.exports = { RecordedModules };
