/** No real domain controller runs here. slapd holds Active Directory's attributes, and a mock gives its replies. */
import { beforeAll, describe, expect, test } from 'vitest';
import { exportFile, realm, runImport, user } from '../keycloak/exports.js';
import { type InProcess, skipAhead, startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { GROUPS, PEOPLE, Slapd } from '../support/slapd.js';
import { ldapRealm, NO_SERVICE, Tenant } from './fixture.js';
import { ADA, found, type Mock, result, type Script, startMock } from './mock-directory.js';

const AD = { vendor: 'active-directory' };

describeWith(['slapd'], "with Active Directory's attributes in slapd", () => {
  let slapd: Slapd;
  let elsewhere: Mock;
  let acme: Tenant;
  let count = 0;

  function addUser(name: string, values: object = {}): Promise<string> {
    const own = { sAMAccountName: name, objectCategory: 'person', objectGUID: [Buffer.alloc(16, 0x80 + count++)] };
    return slapd.addPerson(`unused-${name}`, { ...own, ...values });
  }

  beforeAll(async () => {
    [slapd, elsewhere] = [await Slapd.start(), await startMock()];
    const referral = { objectClass: ['referral', 'extensibleObject'], ref: `${elsewhere.url}/${PEOPLE}` };
    await slapd.add(`ou=branch,${PEOPLE}`, referral);
    const realms = {
      acme: ldapRealm(slapd.url, { ...AD, recheck: '1s' }),
      referred: ldapRealm(slapd.url, { ...AD, baseDn: `ou=branch,${PEOPLE}` }),
    };
    acme = new Tenant(await startInProcess({ realms }), 'acme');
  });

  test("an objectGUID is the same id as Keycloak's LDAP_ID, whatever its bytes", async () => {
    const guids = {
      binary: ['ff0102030405060708090a0b0c0d0e80', '030201ff-0504-0706-0809-0a0b0c0d0e80'],
      'like-a-filter': ['2a28295c002a28295c00414243444546', '5c29282a-2a00-2928-5c00-414243444546'],
      'like-marked-text': ['efbbbf41424344454647484950515253', '41bfbbef-4342-4544-4647-484950515253'],
    };
    const users = Object.entries(guids).map(([id, [, text]]) =>
      user(`was-${id}`, { id, federationLink: 'ad', attributes: { LDAP_ID: [text] } }),
    );
    await runImport(acme.ballast.installation, exportFile(realm('acme', { users })));
    const signedIn = [];
    for (const [id, [hex]] of Object.entries(guids)) {
      const dn = await addUser(id, { objectGUID: [Buffer.from(hex, 'hex')] });
      signedIn.push({ id, dn, session: await acme.signIn(id) });
      await slapd.change(dn, { givenName: 'Rechecked' });
    }
    for (const { id, dn, session } of signedIn) {
      await expect.poll(() => acme.user(id)).toMatchObject({ id, firstName: 'Rechecked' });
      expect(await session.isLive()).toBe(true);
      await slapd.change(dn, { userAccountControl: '514' });
    }
    for (const { session } of signedIn) await expect.poll(session.isLive).toBe(false);
  });

  test.each([
    [{ userAccountControl: '512', accountExpires: '0' }, 'accepted'],
    [{ userAccountControl: '66048', accountExpires: '9223372036854775807' }, 'accepted'],
    [{ accountExpires: `${Date.now() + 3_600_000 + 11_644_473_600_000}0000` }, 'accepted'],
    [{ accountExpires: `${Date.now() - 3_600_000 + 11_644_473_600_000}0000` }, 'disabled'],
    [{ userAccountControl: '66050' }, 'disabled'],
    [{ objectCategory: 'computer' }, 'wrong_password'],
    [{ objectGUID: [Buffer.alloc(15, 1)] }, 'unavailable'],
  ])('entry %# is answered as it should be', async (values, outcome) => {
    const name = `user${count}`;
    await addUser(name, values);
    expect(await acme.outcome(name)).toBe(outcome);
  });

  const filetime = (hoursAgo: number) => `${Date.now() - hoursAgo * 3_600_000 + 11_644_473_600_000}0000`;

  test("a new password ends the sessions, and a replica's older one does not", async () => {
    const changes = { reset: filetime(1), 'must-change': '0', behind: filetime(3) };
    const sessions = {};
    for (const [name, pwdLastSet] of Object.entries(changes)) {
      const dn = await addUser(name, { pwdLastSet: filetime(2) });
      sessions[name] = await acme.signIn(name);
      await slapd.change(dn, { pwdLastSet, givenName: 'Rechecked' });
    }
    for (const name of Object.keys(changes))
      await expect
        .poll(async () => (await acme.user(name)).firstName === 'Rechecked' || !(await sessions[name].isLive()))
        .toBe(true);
    expect(await Promise.all(Object.keys(changes).map((name) => sessions[name].isLive()))).toEqual([
      false,
      false,
      true,
    ]);
  });

  test('a login with the new password ends the earlier sessions, and not its own', async () => {
    const dn = await addUser('changer', { pwdLastSet: filetime(2) });
    const earlier = await acme.signIn('changer');
    await slapd.change(dn, { pwdLastSet: filetime(1) });
    await expect.poll(() => acme.outcome('changer')).toBe('accepted');
    expect(await earlier.isLive()).toBe(false);
    const later = await acme.signIn('changer');
    await slapd.change(dn, { givenName: 'Rechecked' });
    await expect.poll(() => acme.user('changer')).toMatchObject({ firstName: 'Rechecked' });
    expect(await later.isLive()).toBe(true);
  });

  test('where the expiry cannot be read, as in a global catalog, users sign in again after 8 hours', async () => {
    const own = new Tenant(await startInProcess({ realms: { acme: ldapRealm(slapd.url, AD) } }), 'acme');
    await addUser('in-catalog', { userAccountControl: '512' });
    const dn = await addUser('in-domain', { userAccountControl: '512', accountExpires: '0' });
    const [hidden, shown] = [await own.signIn('in-catalog'), await own.signIn('in-domain')];
    await slapd.change(dn, { givenName: 'Rechecked' });
    skipAhead(8 * 3_600_000);
    await expect.poll(hidden.isLive).toBe(false);
    await expect.poll(() => own.user('in-domain')).toMatchObject({ firstName: 'Rechecked' });
    expect(await shown.isLive()).toBe(true);
  });

  test('a referral is never followed', async () => {
    await addUser('here');
    expect(await acme.outcome('here')).toBe('accepted');
    expect(await acme.outcome('ada')).toBe('wrong_password');
    expect(await new Tenant(acme.ballast, 'referred').fault('ada')).toContain('referral (10)');
    expect(elsewhere.connections).toBe(0);
  });
});

describe("with Active Directory's replies from a mock", () => {
  let mock: Mock;
  let ballast: InProcess;

  const controller: Script = (request) => {
    if (request.type !== 'search') return undefined;
    if (request.dn === GROUPS) return found(request, `cn=Nested,${GROUPS}`, { CN: 'Nested' });
    const isAda =
      request.dn === ADA || /\((samaccountname=ada|userprincipalname=ada\.l@acme\.test)\)/.test(request.filter);
    return isAda ? found(request, ADA, { sAMAccountName: 'Ada', objectGUID: Buffer.alloc(16, 0xfe) }) : result(request);
  };

  beforeAll(async () => {
    mock = await startMock();
    const realms = {
      acme: ldapRealm(mock.url, { ...AD, groups: { baseDn: GROUPS } }, { lockout: { failures: 100 } }),
      principal: ldapRealm(mock.url, { ...AD, ...NO_SERVICE, bindTemplate: '{username}@acme.test' }),
    };
    ballast = await startInProcess({ realms });
  });

  test.each([
    ['525', 'wrong_password'],
    ['52e', 'wrong_password'],
    ['775', 'wrong_password'],
    ['530', 'disabled'],
    ['531', 'disabled'],
    ['533', 'disabled'],
    ['701', 'disabled'],
    ['532', 'password_expired'],
    ['773', 'password_expired'],
  ])('data %s is %s', async (data, refusal) => {
    const text = `80090308: LdapErr: DSID-0C09044E, comment: AcceptSecurityContext error, data ${data}, v4563\0`;
    mock.script = (request) => (request.isUserBind ? result(request, 49, text) : controller(request));
    expect(await new Tenant(ballast, 'acme').outcome('ada')).toBe(refusal);
  });

  test('groups are asked for through the whole chain, as the service account', async () => {
    mock.script = controller;
    await new Tenant(ballast, 'acme').signIn('ada');
    expect((await new Tenant(ballast, 'acme').user('ada')).groups).toEqual(['Nested']);
    expect(mock.requests.slice(-2)).toMatchObject([
      { type: 'bind', isUserBind: false },
      { filter: `(member:1.2.840.113556.1.4.1941:=${ADA})` },
    ]);
  });

  test('a template with a domain signs in only the entry with exactly that userPrincipalName', async () => {
    mock.script = controller;
    const principal = new Tenant(ballast, 'principal');
    const { sub } = (await principal.signIn('ada.l')).claims;
    expect((await principal.signIn('Ada.L@acme.test')).claims).toMatchObject({ sub, preferred_username: 'ada' });
    expect(mock.requests.findLast(({ isUserBind }) => isUserBind).dn).toBe('ada.l@acme.test');
    // The mock, like a domain controller, lets this bind succeed.
    expect(await principal.outcome('ada')).toBe('wrong_password');
  });
});
