import { normalizeText } from '../../config/unicode.js';

/** No real path has nearly this many readings. A path that has more is refused. */
const MAX_READINGS = 256;
/** The readings of a long path are bounded by their total size too, since anyone can ask for this work. */
const MAX_CHARACTERS = 32 * 1024;
/** How many layers of escapes are undone in the search for a dot segment. */
const MAX_LAYERS = 4;

/** Nothing in such a path has a second meaning: no escape, `;`, `\`, empty segment or segment that ends in a dot. */
const UNUSUAL = /[^\w/.~!$&'()*+,=:@-]|\/\/|\.(\/|$)/;

function decodeEscapes(path: string): string {
  return path.replace(/(%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll('%', ''), 'hex').toString());
}

/** IIS reads `%u0061` as `a`. */
function decodeWideEscapes(path: string): string {
  return path.replace(/%u([\da-f]{4})/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}

/** URL parsers skip these wherever they stand. */
function dropLineBreaks(path: string): string {
  return path.replace(/[\t\r\n]/g, '');
}

function resolveDots(path: string): string {
  const kept: string[] = [];
  for (const segment of path.split('/').slice(1)) {
    if (segment === '..') kept.pop();
    else if (segment !== '.') kept.push(segment);
  }
  return `/${kept.join('/')}`;
}

/** Windows ignores dots and spaces at the end of a name. */
function trimDots(segment: string): string {
  let end = segment.length;
  while (end > 0 && '. \t'.includes(segment.charAt(end - 1))) end--;
  return end === 0 ? segment.trim() : segment.slice(0, end);
}

/** Each language's `trim` has its own idea of white space. This covers them all. */
function trimSpace(segment: string): string {
  return /[^\s\p{Cc}](.*[^\s\p{Cc}])?/su.exec(segment)?.[0] ?? '';
}

/** Each of these is something that a real server, framework or proxy does to a path. */
const NORMALIZATIONS: ((path: string) => string)[] = [
  decodeEscapes,
  decodeWideEscapes,
  dropLineBreaks,
  (path) => path.replace(/%2e/gi, '.'),
  resolveDots,
  (path) => path.replaceAll('\\', '/'),
  (path) => path.replace(/\/{2,}/g, '/'),
  // Servlet containers drop a segment's parameters; some routers drop everything after them.
  (path) => path.replace(/;[^/]*/g, ''),
  (path) => path.replace(/[;?#\0].*/s, ''),
  // `new URL(path, base)` takes what follows two slashes for a host.
  (path) => path.replace(/^\/{2,}[^/]*\/?/, '/'),
  (path) => path.split('/').map(trimDots).join('/'),
  (path) => path.split('/').map(trimSpace).join('/'),
  normalizeText,
];

/** Whether some chain of `NORMALIZATIONS` might turn the path into one with `..` in it. */
function mayClimb(path: string): boolean {
  let text = path;
  for (let layer = 0; layer <= MAX_LAYERS; layer++) {
    const bare = normalizeText(dropLineBreaks(text), 'NFKD');
    text = decodeEscapes(decodeWideEscapes(bare));
    if (text === bare) return text.includes('..');
  }
  return true;
}

/**
 * Every path that some chain of servers could take `path` for, letter case aside, as far as it matters to routing.
 * Gives `undefined` if there are too many.
 */
export function readingsOf(path: string, hasRoutesBelow: (path: string) => boolean): Iterable<string> | undefined {
  const unusualAt = path.search(UNUSUAL);
  if (unusualAt === -1) return [path];
  // Node reads raw bytes as Latin-1, and other servers as UTF-8.
  const readings = new Set([path, path.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`)]);
  // Only `..` can change the plain segments before it. If those alone decide the route, the rest of the path does not
  // matter.
  const stem = path.slice(0, path.lastIndexOf('/', unusualAt));
  if (!hasRoutesBelow(stem) && ![...readings].some(mayClimb)) return [stem];

  let characters = 0;
  for (const reading of readings) {
    characters += reading.length;
    if (readings.size > MAX_READINGS || characters > MAX_CHARACTERS) return undefined;
    for (const normalize of NORMALIZATIONS) readings.add(normalize(reading));
  }
  return readings;
}
