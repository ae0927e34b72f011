/** A user's password and factors as Keycloak's `CredentialRepresentation`, with no secret. */
import type { HashScheme } from '../../crypto/password-hash.js';
import { derivedId } from '../../crypto/secret.js';
import { factorsOf } from '../../realms/credentials/factors.js';
import type { Factor, User } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';

export interface ShownCredential {
  id: string;
  type: string;
  userLabel?: string | undefined;
  createdDate: number;
  /** JSON inside a string. */
  credentialData: string;
}

/** A password has no record of its own, and so no stored id. */
export function passwordIdOf(userId: string): string {
  return derivedId('keycloak password', userId);
}

function hashData(scheme: HashScheme): object {
  if (scheme.algorithm === 'pbkdf2') {
    const algorithm = scheme.digest === 'sha1' ? 'pbkdf2' : `pbkdf2-${scheme.digest}`;
    return { hashIterations: scheme.iterations, algorithm };
  }
  const additionalParameters = {
    hashLength: [String(scheme.bytes)],
    memory: [String(scheme.memoryKib)],
    type: [scheme.algorithm.replace('argon2', '')],
    version: [scheme.version === 16 ? '1.0' : '1.3'],
    parallelism: [String(scheme.lanes)],
  };
  return { hashIterations: scheme.passes, algorithm: 'argon2', additionalParameters };
}

function factorData({ credential, counter, spent }: Factor): [type: string, data: object] {
  switch (credential.type) {
    case 'totp': {
      const { digits, period, algorithm } = credential;
      return ['otp', { subType: 'totp', digits, counter: 0, period, algorithm: `Hmac${algorithm}` }];
    }
    case 'passkey': {
      const { passwordless, publicKey: credentialPublicKey, transports } = credential;
      const credentialId = Buffer.from(credential.credentialId, 'base64url').toString('base64');
      const data = { credentialId, counter, credentialPublicKey, transports };
      return [passwordless ? 'webauthn-passwordless' : 'webauthn', data];
    }
    case 'recovery-codes':
      return [
        'recovery-authn-codes',
        { totalCodes: credential.count, remainingCodes: credential.count - spent.length },
      ];
  }
}

function showFactor(factor: Factor): ShownCredential {
  const [type, data] = factorData(factor);
  const { id, label: userLabel, createdAt: createdDate } = factor;
  return { id, type, userLabel, createdDate, credentialData: JSON.stringify(data) };
}

export async function showCredentials({ store }: Realm, user: User): Promise<ShownCredential[]> {
  const { id, password, createdAt } = user;
  const factors = (await factorsOf(store, user)).map(showFactor);
  if (!password) return factors;
  const credentialData = JSON.stringify(hashData(password.scheme));
  const createdDate = password.setAt ?? createdAt;
  return [{ id: passwordIdOf(id), type: 'password', createdDate, credentialData }, ...factors];
}
