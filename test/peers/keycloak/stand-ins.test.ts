import { expect, test } from 'vitest';
import { PUBLIC_REALMS, publicRealm } from './public-realms.js';
import { withStandIns } from './stand-ins.js';

test('each host gets a loopback port of its own, and names stay', async () => {
  const names = {
    clientId: 'https://app.example/saml',
    format: 'urn:oid:2.5.4.42',
    algorithm: 'http://www.w3.org/2001/10/xml-exc-c14n#',
  };
  const realm = await withStandIns({
    names,
    urls: ['https://user@a.example/x##https://b.example:*', 'ldap://192.0.2.1 ldaps://[2001:db8::1]:636', '192.0.2.2'],
    smtpServer: { host: 'mail.example', from: 'login@acme.test' },
  });
  expect(realm.names).toEqual(names);
  expect(realm.urls.map((text) => text.replaceAll(/127\.0\.0\.1:\d+/g, 'HERE'))).toEqual([
    'https://HERE/x##https://HERE/*',
    'ldap://HERE ldaps://HERE',
    '127.0.0.1',
  ]);
  expect(new Set(realm.urls.join().match(/:\d+/g)).size).toBe(4);
  expect(realm.smtpServer).toEqual({ host: '127.0.0.1', port: expect.any(String), from: 'login@acme.test' });
});

test.each(PUBLIC_REALMS)('%s is left with no address but loopback', async (name) => {
  const { realm } = await publicRealm(name, 'safe');
  const withoutNames = JSON.stringify(realm, (field, value) => (field === 'type' ? undefined : value));
  expect(withoutNames.match(/\w+:\/\/(?!127\.0\.0\.1:\d+|www\.w3\.org)[^"]*/g)).toBeNull();
});
