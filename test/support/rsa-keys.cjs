/**
 * An RSA key takes a tenth of a second to make, and nearly every realm has one. So Node loads this file first in the
 * tests' processes, and their keys are then made from pairs of the run's primes: 20 primes give 190 keys.
 * No key is given twice within a test file, however many processes it starts.
 *
 * `TEST_KEY_CLAIMS` names the folder that notes which keys the test file has had. Without it every key is new.
 */
const crypto = require('node:crypto');
const { existsSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');
const { join } = require('node:path');
const { isDeepStrictEqual, promisify } = require('node:util');

const EXPONENT = 65_537n;

/** Of several processes that create the same file, only one succeeds. */
function claimPair(claims) {
  for (let second = 1; ; second++) {
    for (let first = 0; first < second; first++) {
      const claim = join(claims, `${first}-${second}`);
      try {
        if (existsSync(claim)) continue;
        writeFileSync(claim, '', { flag: 'wx' });
        return [first, second];
      } catch (error) {
        if (error.code !== 'EEXIST') throw error;
      }
    }
  }
}

function primeAt(index) {
  const file = join(process.env.TEST_STOCK, `prime-${index}`);
  if (existsSync(file)) return BigInt(readFileSync(file, 'utf8'));
  const prime = crypto.generatePrimeSync(1024, { bigint: true });
  // The exponent would have no inverse.
  if (prime % EXPONENT === 1n) return primeAt(index);
  // Renamed into place, so that no other process reads half of it.
  writeFileSync(`${file}.${process.pid}`, String(prime));
  renameSync(`${file}.${process.pid}`, file);
  return prime;
}

/** By the extended Euclidean algorithm. */
function inverse(value, modulus) {
  let [rest, nextRest, factor, nextFactor] = [modulus, value, 0n, 1n];
  while (nextRest !== 0n) {
    const quotient = rest / nextRest;
    [rest, nextRest] = [nextRest, rest - quotient * nextRest];
    [factor, nextFactor] = [nextFactor, factor - quotient * nextFactor];
  }
  return (factor + modulus) % modulus;
}

function base64url(number) {
  const hex = number.toString(16);
  return Buffer.from(hex.length % 2 ? `0${hex}` : hex, 'hex').toString('base64url');
}

/** Nothing for another kind of key, or outside a test file. */
function fromStock(type, options) {
  const { TEST_STOCK: stock, TEST_KEY_CLAIMS: claims } = process.env;
  if (!stock || !claims || type !== 'rsa' || !isDeepStrictEqual(options, { modulusLength: 2048 })) return undefined;
  const [p, q] = claimPair(claims).map(primeAt);
  const d = inverse(EXPONENT, (p - 1n) * (q - 1n));
  const numbers = { n: p * q, e: EXPONENT, d, p, q, dp: d % (p - 1n), dq: d % (q - 1n), qi: inverse(q, p) };
  const members = Object.entries(numbers).map(([name, number]) => [name, base64url(number)]);
  const privateKey = crypto.createPrivateKey({ key: { kty: 'RSA', ...Object.fromEntries(members) }, format: 'jwk' });
  return { privateKey, publicKey: crypto.createPublicKey(privateKey) };
}

const { generateKeyPair, generateKeyPairSync } = crypto;
crypto.generateKeyPairSync = (type, options) => fromStock(type, options) ?? generateKeyPairSync(type, options);
// Ballast calls only the promisified form. The one with a callback stays as it is.
crypto.generateKeyPair = Object.assign(generateKeyPair.bind(crypto), {
  [promisify.custom]: async (type, options) => fromStock(type, options) ?? promisify(generateKeyPair)(type, options),
});
syncBuiltinESMExports();
