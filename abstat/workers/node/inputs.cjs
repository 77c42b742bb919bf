// The data that a call could change, and whether the call has changed it.
"use strict";

const { isDeepStrictEqual } = require("node:util");
const { isMap, isProxy, isSet } = require("node:util").types;
const v8 = require("node:v8");
const { Inspector } = require("./inspector.cjs");

/** The variables that a function names and closes over. Only the inspector can see them. */
function variablesOf(target, inspector) {
  const post = inspector.ask.bind(inspector);
  globalThis.__abstat = target;
  const { result } = post("Runtime.evaluate", { expression: "__abstat" });
  const { internalProperties } = post("Runtime.getProperties", { objectId: result.objectId });
  const scopes = internalProperties?.find(({ name }) => name === "[[Scopes]]");
  globalThis.__abstat = [];
  if (scopes) {
    const functionDeclaration = "function () { __abstat = Array.from(this); }";
    post("Runtime.callFunctionOn", { objectId: scopes.value.objectId, functionDeclaration });
  }
  const innermostLast = globalThis.__abstat.reverse();
  delete globalThis.__abstat;
  const names = new Set(Function.prototype.toString.call(target).match(/[\w$]+/g));
  const variables = new Map();
  for (const { object } of innermostLast) {
    for (const name of names) {
      const value = Object.getOwnPropertyDescriptor(object, name)?.value;
      if (value !== undefined) {
        variables.set(name, value);
      }
    }
  }
  return variables;
}

/** By name, a call's arguments, and the variables that the function and its callees name. */
function namedBy(target, args = []) {
  const inspector = new Inspector();
  const named = variablesOf(target, inspector);
  for (const callee of [...named.values()].filter((value) => typeof value === "function")) {
    for (const [name, value] of variablesOf(callee, inspector)) {
      named.set(name, named.get(name) ?? value);
    }
  }
  inspector.close();
  args.forEach((value, index) => named.set(`args[${index}]`, value));
  return named;
}

/** A copy of a value's data, or null. Its bytes alone would differ as V8 stores numbers anew. */
function copyOf(value) {
  try {
    return v8.deserialize(v8.serialize(value));
  } catch {
    return null;
  }
}

/** False of a module, and of a proxy, which may throw at any question. */
function isData(value) {
  const isObject = typeof value === "object" && value !== null && !isProxy(value);
  return isObject && value[Symbol.toStringTag] !== "Module";
}

/** Notes what some variables hold. Gives a function that names those whose contents then differ. */
function watchContents(named) {
  const data = [...named].filter(([, value]) => isData(value));
  const before = data.map(([, value]) => copyOf(value));
  const hasChanged = ([, value], index) => !isDeepStrictEqual(copyOf(value), before[index]);
  return () => data.filter(hasChanged).map(([name]) => name);
}

/** The inputs among some variables. One that holds one item or none is more likely a cache. */
function inputsAmong(named) {
  const sizeOf = (value) =>
    isMap(value) || isSet(value) ? value.size : (value.length ?? Object.keys(value).length);
  return new Map([...named].filter(([, value]) => isData(value) && sizeOf(value) > 1));
}

module.exports = { inputsAmong, isData, namedBy, watchContents };
