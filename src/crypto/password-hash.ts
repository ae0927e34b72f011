import { pbkdf2, pbkdf2Sync, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { Worker } from 'node:worker_threads';
import { hashRaw, hashRawSync, type Options } from '@node-rs/argon2';

export type HashScheme = (
  | {
      algorithm: 'argon2d' | 'argon2i' | 'argon2id';
      version: 16 | 19;
      memoryKib: number;
      passes: number;
      lanes: number;
    }
  | { algorithm: 'pbkdf2'; digest: 'sha1' | 'sha256' | 'sha512'; iterations: number }
) & {
  bytes: number;
  /** Whether the password was brought to NFKC first. Other systems hash it as it was typed. */
  normalized: boolean;
};

export interface PasswordHash {
  scheme: HashScheme;
  /** In base64, like `hash`. */
  salt: string;
  hash: string;
}

/** OWASP's recommended Argon2id setting. */
export const CURRENT_SCHEME: HashScheme = {
  algorithm: 'argon2id',
  version: 19,
  memoryKib: 19_456,
  passes: 2,
  lanes: 1,
  bytes: 32,
  normalized: true,
};

// The library declares these as ambient const enums, which an isolated module cannot import.
const ARGON2_ALGORITHMS = { argon2d: 0, argon2i: 1, argon2id: 2 } as const;
const ARGON2_VERSIONS = { 16: 0, 19: 1 } as const;

const DIGEST_BYTES = { sha1: 20, sha256: 32, sha512: 64 };

/** Each is about a quarter of a second. OWASP's settings for SHA-256 and SHA-512, and RFC 9106's smaller one, are below. */
const COSTLY_ROUNDS = { sha1: 700_000, sha256: 700_000, sha512: 300_000 };
const COSTLY_KIB_PASSES = 256 * 1024;
const COSTLY_KIB = 64 * 1024;

type Pbkdf2Scheme = Extract<HashScheme, { algorithm: 'pbkdf2' }>;

export interface HashInput {
  text: string;
  salt: Uint8Array;
  scheme: HashScheme;
}

/** PBKDF2 runs all of its iterations again for each block of the hash. */
export function roundsOf({ iterations, bytes, digest }: Pbkdf2Scheme): number {
  return iterations * Math.ceil(bytes / DIGEST_BYTES[digest]);
}

export function isCostly(scheme: HashScheme): boolean {
  if (scheme.algorithm === 'pbkdf2') return roundsOf(scheme) > COSTLY_ROUNDS[scheme.digest];
  return scheme.memoryKib > COSTLY_KIB || scheme.memoryKib * scheme.passes > COSTLY_KIB_PASSES;
}

function argon2Options(salt: Uint8Array, scheme: Exclude<HashScheme, Pbkdf2Scheme>): Options {
  return {
    salt,
    algorithm: ARGON2_ALGORITHMS[scheme.algorithm],
    version: ARGON2_VERSIONS[scheme.version],
    memoryCost: scheme.memoryKib,
    timeCost: scheme.passes,
    parallelism: scheme.lanes,
    outputLen: scheme.bytes,
  };
}

/** Blocks the thread that calls it. */
export function deriveHashHere({ text, salt, scheme }: HashInput): Buffer {
  return scheme.algorithm === 'pbkdf2'
    ? pbkdf2Sync(text, salt, scheme.iterations, scheme.bytes, scheme.digest)
    : hashRawSync(text, argon2Options(salt, scheme));
}

async function deriveOnOwnThread(workerData: HashInput): Promise<Buffer> {
  const thread = new Worker(createRequire(import.meta.url).resolve('#hash-thread'), { workerData });
  const [hash] = await once(thread, 'message');
  return Buffer.from(hash);
}

/**
 * Runs on libuv's pool. A costly hash would hold one of its few threads for seconds, so that gets a thread of its own.
 * Callers bound how many run at once.
 */
export function deriveHash(password: string, salt: Buffer, scheme: HashScheme): Promise<Buffer> {
  const text = scheme.normalized ? password.normalize('NFKC') : password;
  if (isCostly(scheme)) return deriveOnOwnThread({ text, salt, scheme });
  return scheme.algorithm === 'pbkdf2'
    ? promisify(pbkdf2)(text, salt, scheme.iterations, scheme.bytes, scheme.digest)
    : hashRaw(text, argon2Options(salt, scheme));
}

export async function hashPassword(password: string): Promise<PasswordHash> {
  const salt = randomBytes(16);
  const hash = await deriveHash(password, salt, CURRENT_SCHEME);
  return { scheme: CURRENT_SCHEME, salt: salt.toString('base64'), hash: hash.toString('base64') };
}

export async function passwordMatches(password: string, stored: PasswordHash): Promise<boolean> {
  const derived = await deriveHash(password, Buffer.from(stored.salt, 'base64'), stored.scheme);
  return timingSafeEqual(derived, Buffer.from(stored.hash, 'base64'));
}

/** A scheme as JSON with sorted keys, so that equal schemes are equal text. */
export function schemeText(scheme: HashScheme): string {
  return JSON.stringify(scheme, Object.keys(scheme).sort());
}
