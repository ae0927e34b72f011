import { beforeAll, describe, expect, test } from 'vitest';
import { createAuthority } from '../support/certificates.js';
import { Installation } from '../support/command.js';
import { startInProcess } from '../support/in-process.js';
import { describeWith } from '../support/needs.js';
import { reservePort } from '../support/ports.js';
import { GROUPS, Slapd, SUFFIX } from '../support/slapd.js';
import { BY_TEMPLATE, ldapRealm, probe, Tenant } from './fixture.js';

describeWith(['slapd'], 'connecting to OpenLDAP', () => {
  let authority: ReturnType<typeof createAuthority>;
  let secure: Slapd;
  let misnamed: Slapd;
  let mutual: Slapd;
  let plain: Slapd;

  beforeAll(async () => {
    authority = createAuthority();
    const tls = (names?: string) => ({ ca: authority.ca, ...authority.issue(names) });
    [secure, misnamed, mutual, plain] = await Promise.all([
      Slapd.start({ tls: tls() }),
      Slapd.start({ tls: tls('DNS:localhost') }),
      Slapd.start({ tls: tls(), lines: ['TLSVerifyClient demand'] }),
      Slapd.start(),
    ]);
    for (const slapd of [secure, misnamed, mutual, plain]) await slapd.addPerson('ada');
  });

  describe.each(['LDAPS', 'StartTLS'])('by %s', (way) => {
    const realmOf = (slapd: Slapd, tls?: object, host = '127.0.0.1') =>
      ldapRealm((way === 'LDAPS' ? slapd.secureUrl : slapd.url).replace('127.0.0.1', host), {
        startTls: way === 'StartTLS',
        tls,
      });

    test('only a trusted certificate for the right host gets a password', async () => {
      const { ca } = authority;
      const cases = {
        trusted: [realmOf(secure, { ca }), 'accepted'],
        'by-name': [realmOf(misnamed, { ca }, 'localhost'), 'accepted'],
        mutual: [realmOf(mutual, { ca, ...authority.issue() }), 'accepted'],
        'no-authority': [realmOf(secure), 'unavailable'],
        'other-authority': [realmOf(secure, { ca: createAuthority().ca }), 'unavailable'],
        'other-host': [realmOf(misnamed, { ca }), 'unavailable'],
        'no-client-certificate': [realmOf(mutual, { ca }), 'unavailable'],
      };
      const realms = Object.fromEntries(Object.entries(cases).map(([name, [realm]]) => [name, realm]));
      const ballast = await startInProcess({ realms });
      for (const [name, [, outcome]] of Object.entries(cases)) {
        expect(await new Tenant(ballast, name).outcome('ada'), name).toBe(outcome);
      }
      // slapd logs the strength of the connection with each bind.
      await expect.poll(() => secure.log).toMatch(/BIND dn="uid=ada.* ssf=[1-9]/);
      expect(secure.log).not.toMatch(/BIND dn="(uid=ada|cn=ballast).* ssf=0/);
    });

    test('a probe names the fault in a certificate', async () => {
      expect(await probe(realmOf(misnamed, { ca: authority.ca }))).toMatch(/^TLS: .*ERR_TLS_CERT_ALTNAME_INVALID/);
      expect(await probe(realmOf(secure))).toMatch(/^TLS: /);
    });
  });

  test.each([
    [{}, /^ok$/],
    [BY_TEMPLATE, /^ok$/],
    [{ groups: { baseDn: GROUPS } }, /^ok$/],
    [{ startTls: true }, /^TLS: the server refused StartTLS/],
    [{ bindPassword: 'wrong' }, /^bind: .*invalidCredentials \(49\)/],
    [{ baseDn: `ou=gone,${SUFFIX}` }, /^format: the search below baseDn failed: noSuchObject/],
    [{ userFilter: '(objectClass=device)' }, /^format: .*matches userFilter/],
    [{ attributes: { id: 'employeeNumber' } }, /^format: .*no single employeeNumber/],
    [{ groups: { baseDn: `ou=gone,${SUFFIX}` } }, /^format: .*groups.baseDn failed: noSuchObject/],
  ])('a probe of %j says %s', async (delegate, report) => {
    expect(await probe(ldapRealm(plain.url, delegate))).toMatch(report);
  });

  test('check --connect reports each endpoint', async () => {
    const dead = `ldap://127.0.0.1:${await reservePort()}`;
    const installation = await Installation.create({ realms: { acme: ldapRealm([plain.url, dead]) } });
    const { code, stdout } = await installation.run(['check', '--connect']);
    expect(stdout).toContain(`ok      acme  ${plain.url}`);
    expect(stdout).toContain(`FAILED  acme  ${dead}  connect: cannot connect (ECONNREFUSED)`);
    expect(code).toBe(1);
  });
});
