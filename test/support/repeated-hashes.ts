/**
 * Tests sign the same users in thousands of times, and Argon2 would take a fifth of their CPU. So in the tests' own
 * process, a hash of the same password, salt and costs is computed once. Every result is still Argon2's.
 */
import { createRequire } from 'node:module';
import { setTimeout as pause } from 'node:timers/promises';

const argon2: typeof import('@node-rs/argon2') = createRequire(import.meta.url)('@node-rs/argon2');
const { hashRaw } = argon2;

/** About what a hash takes on an idle machine. */
const HASH_MILLISECONDS = 5;
const CHEAPEST = { memoryCost: 8, timeCost: 1 };

const known = new Map<string, Buffer>();

argon2.hashRaw = async (password, options) => {
  const input = JSON.stringify([password, options]);
  const hash = known.get(input);
  if (hash) {
    // It still needs one of libuv's threads and takes a while, for the tests of races and of fairness.
    await Promise.all([hashRaw(password, CHEAPEST), pause(HASH_MILLISECONDS)]);
    return Buffer.from(hash);
  }
  const computed = await hashRaw(password, options);
  if (options?.salt) known.set(input, Buffer.from(computed));
  return computed;
};
