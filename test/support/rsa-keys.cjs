/**
 * An RSA key takes a tenth of a second to make, and nearly every realm has one. So Node loads this file first in the
 * tests' processes, and `generateKeyPair` then gives each test file the run's first key, its second, and so on.
 * No key is given twice within a test file, however many processes it starts.
 *
 * `TEST_KEY_CLAIMS` names the folder that notes which keys the test file has had. Without it every key is new.
 */
const crypto = require('node:crypto');
const { existsSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');
const { join } = require('node:path');
const { isDeepStrictEqual, promisify } = require('node:util');

const generate = promisify(crypto.generateKeyPair);

/** Of several processes that create the same file, only one succeeds. */
function claimNext(claims) {
  for (let number = 0; ; number++) {
    try {
      writeFileSync(join(claims, String(number)), '', { flag: 'wx' });
      return number;
    } catch (error) {
      if (error.code !== 'EEXIST') throw error;
    }
  }
}

async function takeOrGenerate(type, options) {
  const { TEST_STOCK: stock, TEST_KEY_CLAIMS: claims } = process.env;
  if (!stock || !claims || type !== 'rsa' || !isDeepStrictEqual(options, { modulusLength: 2048 })) {
    return generate(type, options);
  }
  const file = join(stock, `rsa-${claimNext(claims)}.pem`);
  if (existsSync(file)) {
    const privateKey = crypto.createPrivateKey(readFileSync(file));
    return { privateKey, publicKey: crypto.createPublicKey(privateKey) };
  }
  const pair = await generate(type, options);
  // Renamed into place, so that no other process reads half a key.
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, pair.privateKey.export({ type: 'pkcs8', format: 'pem' }));
  renameSync(draft, file);
  return pair;
}

// Ballast calls only the promisified form. The one with a callback stays as it is.
crypto.generateKeyPair = Object.assign(crypto.generateKeyPair.bind(crypto), { [promisify.custom]: takeOrGenerate });
syncBuiltinESMExports();
