import { createHash, createPrivateKey, createPublicKey, type KeyObject, X509Certificate } from 'node:crypto';
import { MAX_GRACE } from '../../config/gateway.js';
import { MAX_ACCESS_TTL } from '../../config/realm.js';
import { isDecryptionKey } from '../../config/saml-provider.js';
import { MIN_RSA_BITS, SECOND } from '../../config/values.js';
import type { SigningKey } from '../../crypto/jwt.js';
import type { ExportedComponent, ExportedRealm } from '../read/export-schema.js';
import { asCertificate, isOn } from '../read/export-values.js';
import { hasPlaceholder, isMask, unsetNote } from '../read/placeholders.js';
import type { Translation } from './translation.js';

const KEY_PROVIDERS = 'org.keycloak.keys.KeyProvider';

/** SAML apps know an RSA key by its certificate, in PEM. */
export type PlannedKey = SigningKey & { certificate?: string | undefined };

function isEncrypting({ providerId, config }: ExportedComponent): boolean {
  return /^(aes|ecdh|rsa-enc)/.test(providerId) || config.keyUse?.toLowerCase() === 'enc';
}

/** Keycloak uses the others for its own cookies and for encryption. No app verifies a token with one. */
function isForApps(provider: ExportedComponent): boolean {
  return !isEncrypting(provider) && !provider.providerId.startsWith('hmac');
}

function isActive({ config }: ExportedComponent): boolean {
  return isOn(config.active ?? 'true');
}

/** Those that are enabled, in the order in which Keycloak prefers them. */
function inOrderOfUse(providers: ExportedComponent[]): ExportedComponent[] {
  const priority = ({ config }: ExportedComponent): number => Number(config.priority) || 0;
  return providers
    .filter(({ config }) => isOn(config.enabled ?? 'true'))
    .sort((first, second) => Number(isActive(second)) - Number(isActive(first)) || priority(second) - priority(first));
}

/** In PEM, the key that Keycloak's metadata told SAML providers to encrypt for, if the export has one that Ballast takes. */
export function decryptionKeyOf({ components }: ExportedRealm): string | undefined {
  const first = inOrderOfUse(components[KEY_PROVIDERS] ?? []).find(
    (provider) => provider.providerId.startsWith('rsa') && isEncrypting(provider),
  );
  const pem = parsePrivateKey(first?.config.privateKey ?? '')
    ?.export({ type: 'pkcs8', format: 'pem' })
    .toString();
  return pem !== undefined && isDecryptionKey(pem) ? pem : undefined;
}

/** Of each algorithm, the key that signs comes first. The others only verify. */
export function planKeys({ realm, notices }: Translation): PlannedKey[] {
  const { privateKey, certificate, components } = realm;
  const ofOldRealm = privateKey ? [{ name: 'privateKey', providerId: 'rsa', config: { privateKey, certificate } }] : [];
  const providers: ExportedComponent[] = components[KEY_PROVIDERS]?.length ? components[KEY_PROVIDERS] : ofOldRealm;
  const ranked = inOrderOfUse(providers).filter(isForApps);
  if (ranked.length === 0) notices.add('signing_key', 'the export has none');

  const keys: PlannedKey[] = [];
  for (const provider of ranked) {
    const key = readKey(provider);
    const name = provider.name ?? provider.providerId;
    if (typeof key === 'string') {
      notices.add('signing_key', name, key);
    } else if (!isActive(provider) && !keys.some(({ algorithm }) => algorithm === key.algorithm)) {
      notices.add('signing_key', name, 'passive, with no active key beside it');
    } else if (!keys.some(({ kid }) => kid === key.kid)) {
      const given = key.algorithm === 'RS256' ? provider.config.certificate : undefined;
      const own = given === undefined ? undefined : certificateFor(key, given);
      if (given !== undefined && !own) notices.add('signing_key', name, "its certificate is damaged or another key's");
      keys.push({ ...key, certificate: own });
    }
  }
  return keys;
}

/** Keycloak revokes by a date, and Ballast cannot. While such a date could matter, all earlier tokens are refused. */
export function hasRevokedLately({ realm, census, notices, now }: Translation): boolean {
  const isRecent = ({ notBefore = 0 }): boolean => notBefore * SECOND > now - MAX_ACCESS_TTL - MAX_GRACE;
  const hasRevoked = [realm, ...realm.clients, { notBefore: census.latestNotBefore }].some(isRecent);
  if (hasRevoked) notices.add('old_tokens');
  return hasRevoked;
}

/** The key, or why it cannot be used. */
function readKey({ config }: ExportedComponent): SigningKey | string {
  const text = config.privateKey ?? config.ecdsaPrivateKey ?? config.eddsaPrivateKey;
  if (text === undefined) return 'the private key is not in the export';
  if (isMask(text)) return 'masked in the export';
  if (hasPlaceholder(text)) return unsetNote(text);
  const privateKey = parsePrivateKey(text);
  if (!privateKey) return 'the private key is damaged';

  const { modulusLength = 0, namedCurve } = privateKey.asymmetricKeyDetails ?? {};
  const isRs256 = privateKey.asymmetricKeyType === 'rsa' && (config.algorithm ?? 'RS256') === 'RS256';
  if (!isRs256 && namedCurve !== 'prime256v1') return 'neither RS256 nor ES256';
  if (isRs256 && modulusLength < MIN_RSA_BITS) return `shorter than ${MIN_RSA_BITS} bits`;
  const publicKey = createPublicKey(privateKey).export({ type: 'spki', format: 'der' });
  const kid = config.kid ?? createHash('sha256').update(publicKey).digest('base64url');
  if (!/^[ -~]{1,255}$/.test(kid)) return 'its kid is not plain text';
  return { kid, algorithm: isRs256 ? 'RS256' : 'ES256', privateKey };
}

function certificateFor({ privateKey }: SigningKey, text: string): string | undefined {
  try {
    const certificate = new X509Certificate(asCertificate(text));
    return certificate.checkPrivateKey(privateKey) ? certificate.toString() : undefined;
  } catch {
    return undefined;
  }
}

/** Keycloak drops the PEM labels, and has written both encodings. */
function parsePrivateKey(text: string): KeyObject | undefined {
  const key = Buffer.from(text.replace(/-----[A-Z ]+-----/g, ''), 'base64');
  const readAs = (type: 'pkcs8' | 'pkcs1'): KeyObject | undefined => {
    try {
      return createPrivateKey({ key, format: 'der', type });
    } catch {
      return undefined;
    }
  };
  return readAs('pkcs8') ?? readAs('pkcs1');
}
