/** Exceptions that nobody expected, in a form that is safe to store and to show, grouped by where they come from. */
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { explain } from './errors.js';

/** A process holds this many groups until they are stored. Further kinds are in the log alone. */
export const MAX_PENDING_GROUPS = 50;
const MAX_NAME = 100;
const MAX_MESSAGE = 500;
const MAX_FRAMES = 20;
const MAX_FRAME = 200;
/** Deeper frames tell who called, and one bug has many callers. */
const FINGERPRINT_FRAMES = 3;

/** Where Ballast is installed differs between nodes, and must not split a group. */
const ROOT = new URL('../../', import.meta.url);
const OWN_FRAME = /[ (](dist\/(?!libraries\/)|src\/)/;

export const exceptionGroup = z.object({
  fingerprint: z.hex().length(16),
  name: z.string().max(MAX_NAME),
  message: z.string().max(MAX_MESSAGE),
  stack: z.string().max(MAX_FRAMES * (MAX_FRAME + 1)),
  during: z.string().max(MAX_NAME),
  requestId: z.string().max(MAX_NAME).nullable(),
  count: z.int().positive(),
  firstAt: z.int().nonnegative().max(8e15),
  lastAt: z.int().nonnegative().max(8e15),
});

export type ExceptionGroup = z.output<typeof exceptionGroup>;

/** Libraries quote the data that they choke on, and that may be a password, a token or a person's address. */
const MASKS: [RegExp, string][] = [
  // Up to the last quote, since the data may hold quotes of its own. V8's "(reading 'name')" quotes code, and stays.
  [/(?<!\((?:reading|setting) (?:'\w+)?)(?:(?<!\w)['`]|")(?:.*['"`]|.*)/s, '"…"'],
  [/\b([a-z][a-z\d+]*:\/\/)\S+/gi, '$1…'],
  [/\b(bearer|basic) \S+/gi, '$1 …'],
  [/\b(password|secret|token|key)(: ?)\S+/gi, '$1$2…'],
  [/=\S+/g, '=…'],
  [/\S+@\S+/g, '…'],
  [/(?=[\w+/~-]*\d)[\w+/~-]{16,}|[\w+/~-]{32,}/g, '…'],
  [/\p{Cc}+/gu, ' '],
];

export function mask(text: string): string {
  // Cut first, so that the patterns' work is bounded, and at a space, so that no secret is left too short to be known.
  const start = text.length > MAX_MESSAGE ? text.slice(0, text.lastIndexOf(' ', MAX_MESSAGE) + 1) : text;
  return MASKS.reduce((masked, [pattern, shown]) => masked.replace(pattern, shown), start).slice(0, MAX_MESSAGE);
}

function framesOf({ stack, message }: Error): string[] {
  const text = String(stack ?? '');
  // The stack begins with the message, whose lines may look like frames.
  const afterMessage = text.includes(message) ? text.slice(text.indexOf(message) + message.length) : text;
  return afterMessage
    .split('\n')
    .filter((line) => line.startsWith('    at '))
    .slice(0, MAX_FRAMES)
    .map((line) =>
      line
        .trim()
        .replace(/[^\s(]*\/node_modules\//, 'node_modules/')
        .replace(ROOT.href, '')
        .replace(ROOT.pathname, '')
        .slice(0, MAX_FRAME),
    );
}

/** Line numbers are left out, so that a group outlasts an upgrade. */
function fingerprintOf(name: string, message: string, frames: string[]): string {
  const own = frames.filter((frame) => OWN_FRAME.test(frame));
  const places = (own.length > 0 ? own : frames).slice(0, FINGERPRINT_FRAMES);
  const parts = [name, message.replace(/\d+/g, '0'), ...places.map((frame) => frame.replace(/:\d+:\d+/, ''))];
  return createHash('sha256').update(parts.join('\n')).digest('hex').slice(0, 16);
}

/** The exceptions of one process that have not been handed on yet. */
export class Exceptions {
  readonly #groups = new Map<string, ExceptionGroup>();

  add(error: unknown, during: string, requestId: string | null = null): void {
    const name = (error instanceof Error ? String(error.name) : typeof error).slice(0, MAX_NAME);
    const message = mask(explain(error));
    const frames = error instanceof Error ? framesOf(error) : [];
    const now = Date.now();
    this.merge({
      fingerprint: fingerprintOf(name, message, frames),
      name,
      message,
      stack: frames.join('\n'),
      during: during.slice(0, MAX_NAME),
      requestId,
      count: 1,
      firstAt: now,
      lastAt: now,
    });
  }

  merge(next: ExceptionGroup): void {
    const known = this.#groups.get(next.fingerprint);
    if (!known && this.#groups.size >= MAX_PENDING_GROUPS) return;
    this.#groups.set(next.fingerprint, {
      ...(known && known.lastAt > next.lastAt ? known : next),
      count: next.count + (known?.count ?? 0),
      firstAt: Math.min(next.firstAt, known?.firstAt ?? next.firstAt),
    });
  }

  take(): ExceptionGroup[] {
    const groups = [...this.#groups.values()];
    this.#groups.clear();
    return groups;
  }
}
