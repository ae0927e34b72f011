import { isIP } from 'node:net';
import { z } from 'zod';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** No shorter RSA key is trusted with a signature. */
export const MIN_RSA_BITS = 2048;

const UNITS = { d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 } as const;
const DURATION = /^(\d{1,9})(ms|s|m|h|d)$/;
const DURATION_HINT = 'must be a whole number and a unit, such as 30s, 5m, 1h or 30d';

export function formatDuration(milliseconds: number): string {
  if (milliseconds === 0) return '0s';
  const [unit, size] = Object.entries(UNITS).find(([, size]) => milliseconds % size === 0) ?? ['ms', 1];
  return `${milliseconds / size}${unit}`;
}

export function timestamp(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}

/** Text such as `5m`, read as milliseconds. */
export function duration(least: number = SECOND, most: number = 3650 * DAY): z.ZodType<number, string> {
  const range = `must be between ${formatDuration(least)} and ${formatDuration(most)}`;
  return z
    .string(DURATION_HINT)
    .regex(DURATION, DURATION_HINT)
    .transform((text) => Number.parseInt(text, 10) * UNITS[text.replace(/\d+/, '') as keyof typeof UNITS])
    .pipe(z.number().min(least, range).max(most, range))
    .meta({ format: 'duration' });
}

/** A whole number. Digits in a string count too, because that is what `${NAME}` gives. */
export function count(least: number, most: number): z.ZodType<number> {
  const range = `must be a whole number between ${least} and ${most}`;
  return z.preprocess(
    (input) => (typeof input === 'string' && /^\d+$/.test(input) ? Number(input) : input),
    z.int(range).min(least, range).max(most, range),
  );
}

/** True or false. Those words in a string count too, for the same reason. */
export const toggle = z.preprocess(
  (input) => (input === 'true' || input === 'false' ? input === 'true' : input),
  z.boolean(),
);

export const MAX_NAME_LENGTH = 255;

/** One line of text for people to read. */
export const label = z
  .string()
  .max(MAX_NAME_LENGTH)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'must not contain control characters');

export const name = label.trim().min(1, 'must not be empty');

/** Whether the config file can have this text as a key. `yaml-faults.ts` refuses the others. */
export function isFileKey(text: string): boolean {
  return text !== '__proto__' && !text.includes('${');
}

export const realmName = z
  .string()
  .regex(
    /^[\p{L}\p{N}_][\p{L}\p{N}_. -]{0,99}$/u,
    'a realm name is up to 100 letters, digits, spaces, dots, dashes and underscores',
  );

export interface Address {
  host: string;
  port: number;
}

export const address = z
  .string('must be a host and a port, such as 127.0.0.1:8080')
  .transform((text, context): Address => {
    const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? [];
    const host = bracketed ?? plain;
    if (host !== undefined && Number(port) <= 65_535) return { host, port: Number(port) };
    context.addIssue('must be a host and a port, such as 127.0.0.1:8080');
    return z.NEVER;
  });

const MAX_URL_LENGTH = 2048;

function plainHttpUrl(text: string): URL | undefined {
  const url = URL.parse(text);
  const isHttp = url?.protocol === 'http:' || url?.protocol === 'https:';
  return url && isHttp && url.href === url.origin + url.pathname ? url : undefined;
}

/** An HTTP address that paths are added to. It is read without its trailing slash. */
export const baseUrl = z
  .string()
  .max(MAX_URL_LENGTH)
  .refine(plainHttpUrl, 'must start with http:// or https://, and have no user, query or fragment')
  .transform((text) => new URL(text).href.replace(/\/+$/, ''));

/** An address to send a browser to. */
export const webUrl = z
  .url({ protocol: /^https?$/, normalize: true, error: 'must start with http:// or https://' })
  .max(MAX_URL_LENGTH);

export const origin = z
  .string()
  .refine(
    (text) => plainHttpUrl(text)?.pathname === '/',
    'must be a scheme and a host with no path, such as https://app.example.com',
  )
  .transform((text) => new URL(text).origin);

export const network = z.string().refine((text) => {
  const [, ip = '', bits] = /^([^/]+)(?:\/([1-9]\d*))?$/.exec(text) ?? [];
  return isIP(ip) !== 0 && Number(bits ?? 0) <= (isIP(ip) === 4 ? 32 : 128);
}, 'must be an IP address or a range, such as 10.0.0.0/8');

export const originPattern = origin.refine(
  (text) => /^https?:\/\/(\*\.)?[^*]+$/.test(text),
  'a * may stand only for the first label',
);

const SIZE_UNITS = { B: 1, KB: 1024, MB: 1024 ** 2, GB: 1024 ** 3 };
const SIZE_HINT = 'must be a whole number and a unit, such as 512B, 64KB, 10MB or 1GB';

/** Text such as `10MB`, read as bytes. */
export const size = z
  .string(SIZE_HINT)
  .regex(/^\d{1,9} ?[KMG]?B$/i, SIZE_HINT)
  .transform(
    (text) =>
      Number.parseInt(text, 10) * SIZE_UNITS[text.replace(/[\d ]/g, '').toUpperCase() as keyof typeof SIZE_UNITS],
  );

/** A list, where a single item may be written alone. */
export function oneOrMore<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[], unknown> {
  return z
    .preprocess((input) => (Array.isArray(input) ? input : [input]), z.array(item).max(100))
    .meta({ orOne: true });
}
