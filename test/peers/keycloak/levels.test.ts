/** A realm with levels of authentication, in Keycloak and after its import: the pages that each shows, and the `acr`. */
import { decodeJwt } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { client, codeOf, otp, PASSWORD, realm, SECRET, SEED, user } from '../../keycloak/exports.js';
import { claimsFor, withLevels } from '../../keycloak/level-realm.js';
import { type InProcess, startInProcess } from '../../support/in-process.js';
import { loadIntoBoth, onBoth, type Side, sidesOf } from './both.js';

const REALM = 'levels';
const TOTP = { subType: 'totp', digits: 6, period: 30, counter: 0, algorithm: 'HmacSHA1' };

/** Each has a user of its own, since a code works once. A user with a factor always shows it to Ballast, so most have none. */
const CASES: [name: string, clientId: string, asked: object, hasOtp: boolean, acr: string][] = [
  ['no level', 'app', {}, false, 'silver'],
  ['either level', 'app', claimsFor({ essential: true, values: ['gold', 'silver'] }), false, 'silver'],
  ['an unknown level, as a wish', 'app', claimsFor({ values: ['platinum', 'silver'] }), false, 'silver'],
  ['gold, with no factor yet', 'app', claimsFor({ essential: true, values: ['gold'] }), false, 'a page'],
  ['gold', 'app', claimsFor({ essential: true, value: 'gold' }), true, 'gold'],
  ['gold by acr_values', 'app', { acr_values: 'gold' }, true, 'gold'],
  ["a client's default", 'default', {}, true, 'gold'],
  ["a client's default, with no factor yet", 'default', {}, false, 'a page'],
  ["a client's minimum", 'minimum', { acr_values: 'silver' }, false, 'a page'],
  ["a client's own name", 'own', { acr_values: 'mfa' }, true, 'mfa'],
];

let ballast: InProcess;

beforeAll(async () => {
  ballast = await startInProcess({});
  const users = CASES.map(([, , , hasOtp], index) =>
    user(`user${index}`, {
      ...{ email: `user${index}@example.test`, emailVerified: true, firstName: 'A', lastName: 'B' },
      credentials: [...user('').credentials, ...(hasOtp ? [otp(TOTP, SEED)] : [])],
    }),
  );
  const clients = [
    client('app'),
    client('default', { attributes: { 'default.acr.values': 'gold' } }),
    client('minimum', { attributes: { 'minimum.acr.value': 'gold' } }),
    client('own', { attributes: { 'acr.loa.map': '{"mfa":2}' } }),
  ];
  const passwordPolicy = 'hashAlgorithm(pbkdf2-sha256) and hashIterations(10)';
  await loadIntoBoth(ballast, realm(REALM, { ...withLevels({ silver: 1, gold: 2 }), passwordPolicy, users, clients }));
});

test.each(CASES.map((each, index) => [...each, `user${index}`] as const))(
  'a request for %s',
  async (_name, clientId, asked, hasOtp, acr, username) => {
    const signIn = async (side: Side) => {
      const [app, browser] = [side.app(clientId, SECRET), side.browser()];
      let reply = await browser.signIn(app.authorizationUrl({ ...asked }), username, PASSWORD);
      if (hasOtp) reply = await browser.submit(reply, { otp: codeOf(), code: codeOf() });
      return reply.status === 200 ? 'a page' : decodeJwt((await app.redeem(reply)).json.id_token).acr;
    };
    expect(await onBoth(sidesOf(ballast.urls, REALM), signIn)).toEqual({ keycloak: acr, ballast: acr });
  },
);
