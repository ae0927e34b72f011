import { hashRawSync } from '@node-rs/argon2';
import { beforeAll, expect, test } from 'vitest';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { appOf, exportFile, hashed, PASSWORD, pbkdf2, planOf, realm, runImport, user } from './exports.js';

function argon2(memory: number, hashIterations: number, value = Buffer.alloc(32)) {
  const secret = { value: value.toString('base64'), salt: SALT.toString('base64') };
  return hashed({ ...secret, algorithm: 'argon2', hashIterations, additionalParameters: { memory: [String(memory)] } });
}

const SALT = Buffer.from('sixteen byte salt');
/** No password matches it, which saves computing it here. */
const rounds = (algorithm: string, hashIterations: number, bytes = 32) =>
  hashed({ ...pbkdf2(algorithm, 1, bytes), hashIterations });
const withHash = (name: string, hash: object) => user(name, { credentials: [hash] });

let ballast: InProcess;
let reports: Awaited<ReturnType<typeof runImport>>;

beforeAll(async () => {
  ballast = await startInProcess({});
  const roomy = argon2(70_000, 1, hashRawSync(PASSWORD, { salt: SALT, memoryCost: 70_000, timeCost: 1 }));
  const realms = [
    realm('slow', { users: [withHash('sloth', rounds('pbkdf2-sha256', 10_000_000))] }),
    realm('costly', { users: [withHash('ada', roomy), withHash('bob', hashed(pbkdf2('pbkdf2-sha256', 700_001, 32)))] }),
    realm('usual'),
  ];
  reports = await runImport(ballast.installation, exportFile(realms));
});

test('the import reports each costly hash, and no usual one', () => {
  expect(reports.slow.items.costly_hash).toEqual(['sloth (PBKDF2 with 10000000 rounds of sha256)']);
  const hashes = {
    sha256: rounds('pbkdf2-sha256', 600_000),
    sha512: rounds('pbkdf2-sha512', 210_000, 64),
    argon2: argon2(7168, 5),
    'many-blocks': rounds('pbkdf2', 30_000, 1000),
    'much-memory': argon2(128 * 1024, 1),
    'many-passes': argon2(7168, 100),
  };
  const { items } = planOf({ users: Object.entries(hashes).map(([name, hash]) => withHash(name, hash)) });
  expect(items.costly_hash.map((item) => item.split(' ')[0])).toEqual(['many-blocks', 'much-memory', 'many-passes']);
});

test("an unknown name's dummy hash holds up no other realm, not even one with costly hashes", async () => {
  const order: string[] = [];
  const signIn = async (realmName: string, username: string) => {
    const { status } = await appOf(ballast.urls, realmName).passwordGrant(username, PASSWORD);
    order.push(`${realmName} ${status}`);
  };
  const refusal = signIn('slow', 'nobody');
  // The dummy in the current scheme comes first, and is over by the time that this one is.
  await signIn('usual', 'nobody');
  await signIn('usual', 'ada');
  await signIn('costly', 'ada');
  await refusal;
  await signIn('costly', 'bob');
  expect(order).toEqual(['usual 400', 'usual 200', 'costly 200', 'slow 400', 'costly 200']);
});
