import { createPublicKey, X509Certificate } from 'node:crypto';
import { derivedId } from '../../crypto/secret.js';
import type { KeyInfo } from '../../realms/keys/signing-keys.js';
import type { Realm } from '../../realms/realm.js';
import { adminRoute, REALM } from '../route.js';

function isSigning({ keys, store }: Realm, key: KeyInfo): boolean {
  return keys.current(key.algorithm, store.now) === key;
}

function showKey(realm: Realm, key: KeyInfo): object {
  const { kid, algorithm, jwk } = key;
  const isRsa = algorithm === 'RS256';
  const certificate = isRsa ? new X509Certificate(realm.keys.certificateOf(kid)) : undefined;
  return {
    providerId: derivedId('key provider', realm.name, kid),
    providerPriority: isSigning(realm, key) ? 100 : 0,
    kid,
    status: isSigning(realm, key) ? 'ACTIVE' : 'PASSIVE',
    type: isRsa ? 'RSA' : 'EC',
    algorithm,
    publicKey: createPublicKey({ key: jwk, format: 'jwk' }).export({ type: 'spki', format: 'der' }).toString('base64'),
    certificate: certificate?.raw.toString('base64'),
    use: 'SIG',
    validTo: certificate && Date.parse(certificate.validTo),
  };
}

export const keysRoute = adminRoute({
  method: 'GET',
  path: `${REALM}/keys`,
  async handle({ realm }) {
    const published = realm.keys.published(realm.store.now);
    const signing = published.filter((key) => isSigning(realm, key));
    return {
      active: Object.fromEntries(signing.map(({ algorithm, kid }) => [algorithm, kid])),
      keys: published.map((key) => showKey(realm, key)),
    };
  },
});
