import { existsSync } from 'node:fs';
import { dirname, extname, resolve } from 'node:path';
import {
  type Document,
  isNode,
  isScalar,
  isSeq,
  isMap as isYamlMap,
  LineCounter,
  type Pair,
  parseDocument,
  type YAMLMap,
} from 'yaml';
import { isMap } from './as-written.js';
import { BadFile, type Fault, type FileFault, formatFault, type Path, validate } from './faults.js';
import { LOGO_TYPES } from './look.js';
import { type Config, configSchema, SECTIONS } from './schema.js';
import { readBytes, readTextFile } from './text-file.js';
import { pastedCharacters, yamlFaults } from './yaml-faults.js';

const MAX_MEGABYTES = 16;
const MAX_ALIASES = 10_000;

export type Environment = Record<string, string | undefined>;

/** Who is reading. Each skips the keys of the others, so it needs none of their variables. */
export type Reader = 'all' | 'identity' | 'gateway' | 'database' | 'listen';

const SERVING_KEYS = [
  'publicUrl',
  'consoleOrigins',
  'trustedProxies',
  'tracing',
  'mail',
  'templates',
  'realms',
  'gateway',
];
const SKIPPED_KEYS: Record<Reader, readonly string[]> = {
  all: [],
  identity: ['gateway'],
  gateway: ['publicUrl', 'consoleOrigins', 'database', 'shards', 'sites', 'mail', 'templates', 'realms'],
  database: ['listen', ...SERVING_KEYS],
  listen: ['database', 'shards', 'sites', ...SERVING_KEYS],
};

export interface ConfigFile {
  config: Config;
  /** Whether the file sets this top-level key, even if the reader skips it. */
  states(key: keyof Config): boolean;
  /** Places faults that were found later, such as against the database, at their lines. */
  refuse(faults: Fault[]): BadFile;
}

/** Throws `BadFile` with every fault in the file. */
export function loadConfig(file: string, reader: Reader, environment: Environment): ConfigFile {
  if (!existsSync(file)) {
    throw new BadFile([{ file, message: 'there is no such file; run "ballast init", or pass --config' }]);
  }
  const lines = new LineCounter();
  const text = readYamlText(file, MAX_MEGABYTES);
  const document = parseDocument(text, {
    lineCounter: lines,
    merge: true,
    // The library compares each key with all before it. `yamlFaults` finds repeats in one pass.
    uniqueKeys: false,
    // The library's own excerpt of the line could show a password.
    prettyErrors: false,
  });
  const place = (offset: number, message: string): FileFault => {
    const { line, col } = lines.linePos(offset);
    return { file, line, column: col, message };
  };
  const refuse = (faults: Fault[]): BadFile =>
    new BadFile(
      faults
        .map((fault) => ({ offset: offsetOf(document, fault.path), message: formatFault(fault) }))
        .sort((first, second) => first.offset - second.offset)
        .map(({ offset, message }) => place(offset, message)),
    );

  const malformed = yamlFaults(document);
  if (malformed.length > 0) throw new BadFile(malformed.map(({ offset, message }) => place(offset, message)));

  const unset: Fault[] = [];
  const data = mapText(plainData(document, file, reader), [], (text, path) =>
    readIfFile(substitute(text, path, environment, unset), path, file, unset),
  );
  const checked = validate(configSchema, data);
  const unsetPaths = new Set(unset.map((fault) => fault.path.join()));
  // A shorthand expands to a map, so its fault has a path one level deeper than the text in the file.
  const isExplained = ({ path }: Fault): boolean =>
    unsetPaths.has(path.join()) || unsetPaths.has(path.slice(0, -1).join());
  const faults = [...unset, ...(checked.faults ?? []).filter((fault) => !isExplained(fault))];
  if (checked.faults || faults.length > 0) throw refuse(faults);

  const config = { ...checked.value, dataDir: resolve(dirname(file), checked.value.dataDir) };
  return { config, states: (key) => Boolean(document.get(key)), refuse };
}

/** YAML counts a lone CR as a line break. The library does not, and would read the file as one comment. */
function readYamlText(file: string, maxMegabytes: number): string {
  return readTextFile(file, maxMegabytes).replace(/\r\n?/g, '\n');
}

function plainData(document: Document, file: string, reader: Reader): unknown {
  let data: unknown;
  try {
    data = document.toJS({ maxAliasCount: MAX_ALIASES }) ?? {};
    // An alias inside its own anchor makes a cycle, which this refuses.
    JSON.stringify(data);
  } catch (error) {
    throw new BadFile([{ file, message: `an alias cannot be resolved: ${(error as Error).message.split('\n')[0]}` }]);
  }
  if (!isMap(data)) return data;
  // A failed copy or template leaves such a file. Applying it would disable every realm and drop every route.
  const isDeliberate = isYamlMap(document.contents) && document.contents.items.length === 0;
  if (!isDeliberate && Object.values(data).every((value) => value === null)) {
    throw new BadFile([{ file, message: 'the file sets nothing; put its content back, or write {} for the defaults' }]);
  }
  const isRead = ([key, value]: [string, unknown]): boolean =>
    !SKIPPED_KEYS[reader].includes(key) && !(value === null && SECTIONS.includes(key));
  return Object.fromEntries(Object.entries(data).filter(isRead));
}

function mapText(data: unknown, path: Path, change: (text: string, path: Path) => unknown): unknown {
  if (Array.isArray(data)) return data.map((item, index) => mapText(item, [...path, index], change));
  if (isMap(data)) {
    return Object.fromEntries(Object.entries(data).map(([key, item]) => [key, mapText(item, [...path, key], change)]));
  }
  return typeof data === 'string' ? change(data, path) : data;
}

function readBodySchema(file: string): unknown {
  const document = parseDocument(readYamlText(file, 1), { prettyErrors: false });
  if (document.errors[0]) throw document.errors[0];
  const [pasted] = pastedCharacters(document);
  if (pasted) throw new BadFile([{ file, message: `in that file, ${pasted.message}` }]);
  return document.toJS();
}

/** How to read the file that `text` names, at a key that takes one. */
function readerFor(text: string, path: Path): ((file: string) => unknown) | undefined {
  const [section, key] = path.slice(-2);
  if (section === 'tls' && ['ca', 'cert', 'key'].includes(key as string) && !text.includes('-----BEGIN ')) {
    return (file) => readTextFile(file, 1);
  }
  if (section === 'jwks' && typeof key === 'number' && !text.includes('-----BEGIN ')) {
    return (file) => readTextFile(file, 1);
  }
  const isSaml = ['saml', 'identityProviders'].some((name) => path.slice(-4, -1).includes(name));
  const isPem = section === 'certificates' || key === 'encryptionCertificate' || key === 'decryptionKey';
  if (isSaml && (isPem || key === 'metadata') && !/^\s*<|-----BEGIN /.test(text)) {
    return (file) => readTextFile(file, 1);
  }
  if (/^gateway\.(defaults|routes\.\d+)\.schema$/.test(path.join('.'))) {
    return readBodySchema;
  }
  const imageType = section === 'look' && key === 'logo' && LOGO_TYPES[extname(text).toLowerCase()];
  return imageType ? (file) => `data:${imageType};base64,${readBytes(file, 1).toString('base64')}` : undefined;
}

/** Files are read here and not in the schema, so that the same schema can never read one for the API. */
function readIfFile(text: string, path: Path, configFile: string, faults: Fault[]): unknown {
  const read = readerFor(text, path);
  if (!read || faults.at(-1)?.path === path) return text;
  try {
    return read(resolve(dirname(configFile), text));
  } catch (error) {
    const messages =
      error instanceof BadFile ? error.faults.map(({ message }) => message) : ['the file is not valid JSON or YAML'];
    faults.push(...messages.map((message) => ({ path, message })));
    return text;
  }
}

/** Replaces `${NAME}` after parsing, so that a variable's value is never read as YAML. */
function substitute(text: string, path: Path, environment: Environment, unset: Fault[]): string {
  return text.replace(/\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?/g, (whole, variable: string | undefined) => {
    if (whole === '$${') return '${';
    const value = variable && Object.hasOwn(environment, variable) ? environment[variable] : undefined;
    if (value !== undefined) return value;
    const message = variable
      ? `the environment variable ${variable} is not set`
      : '${ must be followed by a variable name and }; write $${ for the plain characters';
    unset.push({ path, message });
    return whole;
  });
}

const pairsByKey = new WeakMap<YAMLMap, Map<PropertyKey, Pair>>();

/** Each of a long map's items may have a fault, so its keys are listed only once. */
function pairsOf(map: YAMLMap): Map<PropertyKey, Pair> {
  const pairs =
    pairsByKey.get(map) ??
    new Map(map.items.flatMap((pair) => (isScalar(pair.key) ? [[String(pair.key.value), pair] as const] : [])));
  pairsByKey.set(map, pairs);
  return pairs;
}

/** Where the deepest part of `path` that exists in the document starts. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    const pair = isYamlMap(node) ? pairsOf(node).get(step) : undefined;
    const item = isSeq(node) && typeof step === 'number' ? node.items[step] : undefined;
    const found = pair?.key ?? item;
    if (!isNode(found)) break;
    offset = found.range?.[0] ?? offset;
    node = pair ? pair.value : item;
  }
  return offset;
}
