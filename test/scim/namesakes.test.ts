import { randomUUID } from 'node:crypto';
import { decodeJwt } from 'jose';
import { describe, expect, test } from 'vitest';
import { CLIENT, startMock } from '../federation/outside-provider.js';
import { appsOf, CLIENTS } from '../identity/acme.js';
import { CALLBACK } from '../support/app.js';
import { startInProcess } from '../support/in-process.js';
import { PlainBrowser } from '../support/plain-browser.js';
import { Directory, OFF, ON, person, refusal } from './directory.js';

const provider = await startMock();
const { urls } = await startInProcess({
  realms: {
    acme: {
      tokens: { algorithm: 'ES256' },
      roles: ['provisioner'],
      clients: CLIENTS,
      scim: { role: 'provisioner', provider: 'corp' },
      identityProviders: { corp: { type: 'oidc', issuer: provider.url, ...CLIENT } },
    },
  },
});
const { shop } = appsOf(urls);
const directory = await Directory.connect(urls, 'acme');

/** Gives the user's id, or nothing if the login ends at a page. */
async function signIn(claims: object): Promise<string | undefined> {
  provider.reset({ claims: { sub: `pairwise-${randomUUID()}`, ...claims } });
  const reply = await new PlainBrowser([urls.identity, provider.url]).open(
    shop.authorizationUrl({ kc_idp_hint: 'corp' }),
  );
  if (!reply.headers.location?.startsWith(`${CALLBACK}?code=`)) return undefined;
  return decodeJwt((await shop.redeem(reply)).json.access_token).sub;
}

const named = ({ userName }) => ({ preferred_username: userName, email: userName, email_verified: true });

describe('a differing stable id', () => {
  test.each([
    ['oid', randomUUID(), randomUUID()],
    ['sub', randomUUID(), randomUUID()],
    ['sub', '00u1abcdefGHIJKLM5d7', '00u2abcdefGHIJKLM5d7'],
  ])('in %s forbids a match by name or address', async (claim, externalId, another) => {
    const user = await directory.addUser({ externalId });
    expect(await signIn({ ...named(user), [claim]: another })).toBeUndefined();
    expect(await signIn({ [claim]: externalId })).toBe(user.id);
  });

  test('is not seen in a nickname, or in letter case', async () => {
    const oid = randomUUID();
    for (const externalId of ['jsmith', oid.toUpperCase()]) {
      const user = await directory.addUser({ externalId });
      expect(await signIn({ ...named(user), oid })).toBe(user.id);
    }
  });

  const ID_CLAIMS = ['sub', 'oid', 'http://schemas.microsoft.com/identity/claims/objectidentifier'];

  test.each(ID_CLAIMS)('in %s keeps the directory from taking on a namesake who came first', async (claim) => {
    const sent = person();
    const id = await signIn({ ...named(sent), [claim]: randomUUID() });
    const renamed = { ...sent, userName: `other-${sent.userName}` };
    expect(await directory.call('POST', '/Users', renamed)).toMatchObject(refusal(409, 'uniqueness'));
    expect(await directory.call('PUT', `/Users/${id}`, sent)).toMatchObject(refusal(409, 'uniqueness'));
  });

  test('in sub does not, if the oid is the same', async () => {
    const sent = person();
    const id = await signIn({ ...named(sent), sub: randomUUID(), oid: sent.externalId });
    expect((await directory.call('PUT', `/Users/${id}`, sent)).status).toBe(200);
  });
});

describe("a leaver's successor", () => {
  const softDelete = ({ path, externalId, userName }) =>
    directory.patch(path, OFF, { op: 'Replace', path: 'userName', value: externalId.replaceAll('-', '') + userName });

  test.each([
    ['renames', softDelete],
    ['only deactivates', ({ path }) => directory.patch(path, OFF)],
  ])('gets the name and the address when the directory %s the leaver', async (_, dismiss) => {
    const leaver = await directory.addUser();
    const { userName, emails } = leaver;
    await signIn({ sub: leaver.externalId });
    await directory.api('PATCH', `/users/${leaver.id}`, { roles: ['provisioner'] });
    await dismiss(leaver);

    const successor = await directory.addUser({ userName, emails });
    const name = userName.toLowerCase();
    expect(await directory.account(successor)).toMatchObject({ username: name, email: name, roles: [], enabled: true });
    expect(await directory.idsWhere(`userName eq "${userName}"`)).toEqual([successor.id]);
    expect(await signIn({ ...named(successor), sub: successor.externalId })).toBe(successor.id);
    expect((await directory.account(leaver)).email).toBeNull();

    await directory.call('DELETE', successor.path);
    await directory.patch(leaver.path, ON, { op: 'Replace', path: 'userName', value: userName });
    expect(await directory.account(leaver)).toMatchObject({ username: name, email: name, enabled: true });
  });

  test('can be an existing user, and can have the same id at the provider if that is the address', async () => {
    const [leaver, successor] = [await directory.addUser(), await directory.addUser()];
    await signIn({ sub: leaver.userName });
    await softDelete(leaver);
    const { userName, emails } = leaver;
    await directory.call('PUT', successor.path, person({ externalId: successor.externalId, userName, emails }));
    expect(await signIn({ sub: userName })).toBe(successor.id);
  });

  test('takes nothing from an active user, and is not the leaver sent again', async () => {
    const user = await directory.addUser();
    const { userName, emails, externalId } = user;
    expect(await directory.call('POST', '/Users', person({ emails }))).toMatchObject(refusal(409, 'uniqueness'));
    await directory.patch(user.path, OFF);
    const again = person({ userName, emails, externalId });
    expect(await directory.call('POST', '/Users', again)).toMatchObject(refusal(409, 'uniqueness'));
    expect(await directory.call('PUT', user.path, person({ userName }))).toMatchObject(refusal(409, 'uniqueness'));
    expect((await directory.account(user)).email).toBe(userName.toLowerCase());
  });
});
