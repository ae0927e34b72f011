/** `private_key_jwt` (RFC 7523, section 2.2): Ballast proves itself to a provider with one of the realm's signing keys. */

import { hash, X509Certificate } from 'node:crypto';
import { SignJWT } from 'jose';
import type { ClientAuth } from 'openid-client';
import type { Algorithm } from '../../config/realm.js';
import { randomToken } from '../../crypto/secret.js';
import { CallFault } from '../../outbound/call-fault.js';
import type { Realm } from '../../realms/realm.js';

export interface AssertionTerms {
  clientId: string;
  audience: string;
  algorithm: Algorithm;
}

async function signAssertion(realm: Realm, { clientId, audience, algorithm }: AssertionTerms): Promise<string> {
  // The realm's apps trust the same key, and could take such an assertion for one of the realm's tokens.
  if (clientId === realm.issuer) throw new CallFault('bind', "the client id must not be the realm's own issuer");
  const { kid, privateKey } = realm.keys.signer(algorithm, realm.store.now);
  // Entra finds a key by its certificate's thumbprint.
  const certificate = algorithm === 'RS256' ? new X509Certificate(realm.keys.certificateOf(kid)) : undefined;
  return new SignJWT({ iss: clientId, sub: clientId, aud: audience, jti: randomToken() })
    .setProtectedHeader({ alg: algorithm, kid, x5t: certificate && hash('sha1', certificate.raw, 'base64url') })
    .setIssuedAt()
    .setNotBefore('0s')
    .setExpirationTime('1m')
    .sign(privateKey);
}

/** For one request. The library's own method would name no thumbprint, and always take the issuer for the audience. */
export async function withAssertion(realm: Realm, terms: AssertionTerms): Promise<ClientAuth> {
  const assertion = await signAssertion(realm, terms);
  return (_server, _client, body) => {
    body.set('client_id', terms.clientId);
    body.set('client_assertion_type', 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer');
    body.set('client_assertion', assertion);
  };
}
