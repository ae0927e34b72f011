import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';

export type Path = readonly PropertyKey[];

/** Something wrong at a place in a structured input. */
export interface Fault {
  path: Path;
  message: string;
}

/** A fault placed in a file. */
export interface FileFault {
  file: string;
  line?: number;
  column?: number;
  message: string;
}

/** Thrown for a file that cannot be used, with everything that is wrong in it. */
export class BadFile extends Error {
  override readonly name = 'BadFile';

  constructor(readonly faults: FileFault[]) {
    super(faults.map(formatFileFault).join('\n'));
  }
}

function formatFileFault({ file, line, column, message }: FileFault): string {
  return `${[file, line, column].filter((part) => part !== undefined).join(':')}: ${message}`;
}

export function formatFault({ path, message }: Fault): string {
  return path.length === 0 ? message : `${z.core.toDotPath(path)}: ${message}`;
}

/** The word's length times the names that it is compared with. Both may be a caller's choice. */
const MAX_COMPARED = 50_000;

/** Each looks through every known name, so only the first few faults get one. */
export const MAX_HINTS = 20;

/** A sentence to append when one of `known` is what the writer of `word` probably meant. */
export function suggestion(word: string, known: Iterable<string>): string {
  const tried: string[] = [];
  for (const name of known) {
    if ((tried.length + 1) * (word.length + 1) > MAX_COMPARED) break;
    tried.push(name);
  }
  const nearest = tried.length > 0 ? closest(word, tried) : undefined;
  if (nearest === undefined) return '';
  // Short words such as "e" and "r" are only an edit apart, and yet have nothing in common.
  const allowed = Math.min(Math.max(2, nearest.length / 2), Math.max(word.length, nearest.length) - 1);
  const isNear = distance(word.toLowerCase(), nearest.toLowerCase()) <= allowed;
  return isNear ? `; did you mean "${nearest}"?` : '';
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text (put it in quotes)',
  array: 'a list',
  object: 'a map of keys and values',
  record: 'a map of keys and values',
  boolean: 'true or false',
  number: 'a number',
};

/** Never repeats the value, which may be a secret. */
function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.input === undefined) return 'is missing';
      if (issue.input === null) return 'has no value; give it one, or leave it out';
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return `must be one of: ${issue.values.join(', ')}`;
    case 'too_small':
      return issue.minimum === 1 && issue.origin !== 'number' ? 'must not be empty' : undefined;
    case 'too_big':
      if (issue.origin === 'string') return `must be at most ${issue.maximum} characters long`;
      return issue.origin === 'array' ? `must have at most ${issue.maximum} items` : undefined;
    case 'unrecognized_keys': {
      const known = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : [];
      const hint = (key: string): string => suggestion(key, known) || `; the keys here are ${known.join(', ')}`;
      return issue.keys.map((key, index) => `unknown key${index < MAX_HINTS ? hint(key) : ''}`).join('\n');
    }
    default:
      return undefined;
  }
}

function faultsOf(issue: z.core.$ZodIssue): Fault[] {
  if (issue.code === 'unrecognized_keys') {
    const messages = issue.message.split('\n');
    return issue.keys.map((key, index) => ({ path: [...issue.path, key], message: messages[index] ?? '' }));
  }
  const { message } = issue.code === 'invalid_key' ? (issue.issues[0] ?? issue) : issue;
  return [{ path: issue.path, message }];
}

export type Checked<Value> = { value: Value; faults?: undefined } | { faults: Fault[] };

/** Checks `input` against `schema`, and words every fault for the person who wrote it. */
export function validate<Schema extends z.ZodType>(schema: Schema, input: unknown): Checked<z.output<Schema>> {
  const result = schema.safeParse(input, { error: wordIssue });
  return result.success ? { value: result.data } : { faults: result.error.issues.flatMap(faultsOf) };
}
