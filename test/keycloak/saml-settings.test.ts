/** What an import makes of SAML settings. test/peers/keycloak/ has the real Keycloak confirm the same values. */
import { createPrivateKey, generateKeyPairSync } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { planOf } from './exports.js';

const METADATA = { 'saml.useMetadataDescriptorUrl': 'true', 'saml.metadataDescriptorUrl': 'https://app.test/metadata' };

describe('a client', () => {
  function settingsOf(attributes: object, keycloakVersion?: string) {
    const client = { clientId: 'app', protocol: 'saml', adminUrl: 'https://app.test/master', attributes };
    return planOf({ keycloakVersion, clients: [client] }).clients[0].base.saml;
  }

  test.each([
    [undefined, 'aes128-cbc'],
    ['9.0.3', 'aes128-cbc'],
    ['26.3.5', 'aes128-cbc'],
    ['26.4.0', 'aes256-gcm'],
    ['26.10.1', 'aes256-gcm'],
  ])("that names no cipher gets Keycloak %s's, %s", (version, cipher) => {
    expect(settingsOf({ ...METADATA, 'saml.encrypt': 'true' }, version).cipher).toBe(cipher);
  });

  const redirect = { saml_assertion_consumer_url_redirect: 'https://app.test/redirect' };
  test.each([
    [{}, { keyName: true, assertionTtl: undefined, requireSignedRequests: false }],
    [METADATA, { requireSignedRequests: true }],
    [{ 'saml.server.signature.keyinfo.xmlSigKeyInfoKeyNameTransformer': 'NONE' }, { keyName: false }],
    [{ 'saml.assertion.lifespan': '1800' }, { assertionTtl: 1_800_000 }],
    [{ 'saml.assertion.lifespan': '999999999' }, { assertionTtl: 86_400_000 }],
    [{ 'saml.assertion.lifespan': '-1' }, { assertionTtl: undefined }],
    [redirect, { acsUrls: ['https://app.test/redirect'] }],
    [{ ...redirect, 'saml.force.post.binding': 'true' }, { acsUrls: ['https://app.test/master'] }],
  ])('with %j gets %j', (attributes, settings) => {
    expect(settingsOf(attributes)).toMatchObject(settings);
  });
});

describe('a provider that encrypts', () => {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const bare = privateKey.export({ type: 'pkcs1', format: 'der' }).toString('base64');

  function planWith(key: string, wantAssertionsEncrypted = 'true') {
    const keys = [
      { providerId: 'rsa-enc-generated', config: { privateKey: ['AAAA'], priority: ['200'], active: ['false'] } },
      { providerId: 'rsa-enc-generated', config: { privateKey: [key], priority: ['100'] } },
    ];
    const config = { metadataDescriptorUrl: 'https://idp.test/metadata', wantAssertionsEncrypted };
    return planOf({
      components: { 'org.keycloak.keys.KeyProvider': keys },
      identityProviders: [{ alias: 'corp', providerId: 'saml', config }],
    });
  }

  test("keeps Keycloak's key for encryption, which the report does not show", () => {
    const { providers, items } = planWith(bare);
    expect(providers[0].settings).toMatchObject({ decryptionKey: privateKey.export({ type: 'pkcs8', format: 'pem' }) });
    expect(JSON.stringify([providers[0].line, items])).not.toContain('PRIVATE KEY');
    expect(planWith(bare, 'false').providers[0].settings).not.toHaveProperty('decryptionKey');
  });

  /** The key with another modulus. It decrypts nothing, but parses, and costs no search for primes. */
  function ofBits(bits: number): string {
    const key = { ...privateKey.export({ format: 'jwk' }), n: Buffer.alloc(bits / 8, 0xff).toString('base64url') };
    return createPrivateKey({ key, format: 'jwk' }).export({ type: 'pkcs1', format: 'der' }).toString('base64');
  }

  test('keeps a key of 4096 bits', () => {
    expect(planWith(ofBits(4096)).providers[0].settings).toHaveProperty('decryptionKey');
  });

  test.each([
    ['lacks that key', '**********'],
    ['has a weak key', ofBits(1024)],
    ['has a key that would take too long for each response', ofBits(8192)],
  ])('is imported without one, and reported, if the export %s', (_, key) => {
    const { providers, items } = planWith(key);
    expect(providers[0].settings).not.toHaveProperty('decryptionKey');
    expect(items.provider_change).toContainEqual(expect.stringContaining('no key that Ballast can decrypt with'));
  });
});
