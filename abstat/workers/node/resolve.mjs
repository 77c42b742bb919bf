// Only an ES module can ask where an `import` in another file leads.
export const resolveImport = (specifier, parent) => import.meta.resolve(specifier, parent);
