/** Sends Keycloak and Ballast the same requests. Each answer agrees, or has its row in differences/protocol.ts. */
import { beforeAll, describe, expect, test } from 'vitest';
import { startInProcess } from '../../support/in-process.js';
import { loadIntoBoth, onBoth, type Pair, type Side, sidesOf } from './both.js';
import { Comparison } from './comparison.js';
import { AUTHORIZATION, PUSHED_REQUESTS } from './protocol/authorization.js';
import { DISCOVERY } from './protocol/discovery.js';
import { AFTERWARDS, LOGOUT } from './protocol/logout.js';
import { INTROSPECTION, REVOCATION, USERINFO } from './protocol/presented-tokens.js';
import { protocolRealm, REALM } from './protocol/realm.js';
import { CLIENT_AUTHENTICATION, CORS, DEVICES, GRANTS } from './protocol/token.js';

const CASES = {
  discovery: DISCOVERY,
  authorization: AUTHORIZATION,
  'pushed requests': PUSHED_REQUESTS,
  'client authentication': CLIENT_AUTHENTICATION,
  grants: GRANTS,
  CORS,
  devices: DEVICES,
  userinfo: USERINFO,
  introspection: INTROSPECTION,
  revocation: REVOCATION,
  logout: LOGOUT,
  'what still works': AFTERWARDS,
};

const comparison = new Comparison();
let sides: Pair<Side>;

beforeAll(async () => {
  const ballast = await startInProcess({});
  await loadIntoBoth(ballast, await protocolRealm());
  sides = sidesOf(ballast.urls, REALM);
});

describe.each(Object.entries(CASES))('%s', (_, cases) => {
  test.each(Object.entries(cases))('%s', async (name, ask) => {
    const { keycloak, ballast } = await onBoth(sides, async (side) => side.withoutAddress(await ask(side)));
    const part = keycloak.outcome === ballast.outcome ? 'details' : 'outcome';
    expect(comparison.unexplained(name, keycloak[part], ballast[part])).toEqual([]);
  });
});

test('every row of the table has been seen', () => {
  expect(comparison.notShown('Discovery', 'Errors', 'Introspection', 'Logout')).toEqual([]);
});
