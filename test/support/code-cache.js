/**
 * Compiling takes a third of the CPU that Ballast's start needs, and Node 20 keeps no compiled modules. So this loads
 * the built files through `node:vm`. The first process that needs a file leaves V8's bytecode in the run's stock.
 */
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { cachedDataVersionTag, setFlagsFromString } from 'node:v8';
import vm from 'node:vm';

/** Bytecode from a cache has lost its hook for `import()`, so those calls go through `import.meta`. */
const DYNAMIC_IMPORT = /(?<![\w.])import\((?=")/g;

// V8 takes bytecode only from a process that has the same flags.
const PREFIX = join(process.env.TEST_STOCK, `code-${cachedDataVersionTag()}-`);

const modules = new Map();
let linking = Promise.resolve();

// Node warns once that `vm`'s modules are experimental. That must not pass for Ballast's output.
const { emitWarning } = process;
process.emitWarning = () => {};
new vm.SyntheticModule([], () => {});
process.emitWarning = emitWarning;

function compile(url) {
  const source = readFileSync(url, 'utf8').replace(DYNAMIC_IMPORT, 'import.meta.load(');
  const options = {
    identifier: url.href,
    initializeImportMeta: (meta) => Object.assign(meta, { url: url.href, load: (path) => load(path, url.href) }),
  };
  const file = PREFIX + encodeURIComponent(url.pathname.split('/dist/').at(-1));
  if (existsSync(file)) return new vm.SourceTextModule(source, { ...options, cachedData: readFileSync(file) });

  // V8 would otherwise leave each function until its first call, and out of the cache.
  setFlagsFromString('--no-lazy');
  const module = new vm.SourceTextModule(source, options);
  setFlagsFromString('--lazy');
  // Renamed into place, so that no other process reads half of it.
  writeFileSync(`${file}.${process.pid}`, module.createCachedData());
  renameSync(`${file}.${process.pid}`, file);
  return module;
}

/** One of Node's own modules, or a library that is not in the bundle. */
function external(name, importer) {
  const exported = createRequire(importer)(name);
  const values = Object.entries({ ...exported, default: exported });
  const module = new vm.SyntheticModule(
    values.map(([key]) => key),
    () => {
      for (const [key, value] of values) module.setExport(key, value);
    },
  );
  return module;
}

function find(specifier, importer) {
  const url = /^(\.|file:)/.test(specifier) ? new URL(specifier, importer) : undefined;
  const key = url?.href ?? specifier;
  if (!modules.has(key)) modules.set(key, url ? compile(url) : external(specifier, importer));
  return modules.get(key);
}

/** Does what `import()` does. */
export async function load(specifier, importer) {
  const module = find(specifier, importer);
  // One at a time, since two graphs may share modules.
  linking = linking.then(() => module.status === 'unlinked' && module.link((path, by) => find(path, by.identifier)));
  await linking;
  await module.evaluate();
  return module.namespace;
}
