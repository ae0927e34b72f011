import { z } from 'zod';
import { passkeysSchema } from '../../../config/accounts.js';
import type { StatedRealmSettings } from '../../../config/realm.js';
import type { Passkey } from '../../../realms/kinds/users.js';
import { embedded, integer, list, text } from '../../read/export-values.js';
import type { Translation } from '../translation.js';
import { readCoseKey } from './cose-key.js';

const TRANSPORTS = ['ble', 'cable', 'hybrid', 'internal', 'nfc', 'smart-card', 'usb'];
const MAX_COUNTER = 2 ** 32 - 1;

/** Keycloak writes the id in base64 and the key in base64url. Node reads either. */
const bytes = text
  .pipe(z.string().max(4096))
  .pipe(z.string().regex(/^[\w+/-]{2,}={0,2}$/))
  .transform((encoded) => Buffer.from(encoded, 'base64'));

const webauthnSchema = z.object({
  credentialData: embedded(
    z.object({
      credentialId: bytes,
      credentialPublicKey: bytes,
      counter: integer,
      transports: list(text).catch([]),
    }),
  ),
});

export function planPasskey(type: string, given: unknown): { passkey: Passkey; counter: number } | { fault: string } {
  const data = webauthnSchema.safeParse(given).data?.credentialData;
  const counter = data?.counter ?? 0;
  if (!data || counter < 0 || counter > MAX_COUNTER) return { fault: 'damaged' };
  const publicKey = readCoseKey(data.credentialPublicKey);
  if (!publicKey) return { fault: 'a damaged or unknown kind of key' };
  const passkey: Passkey = {
    type: 'passkey',
    credentialId: data.credentialId.toString('base64url'),
    publicKey: publicKey.toString('base64url'),
    transports: TRANSPORTS.filter((transport) => data.transports.includes(transport)),
    passwordless: type === 'webauthn-passwordless',
  };
  return { passkey, counter };
}

/** Keycloak has a policy for each type of credential, and Ballast one `rpId`. The policy with more passkeys gives it. */
export function planPasskeySettings({ realm, census, notices }: Translation): StatedRealmSettings['passkeys'] {
  const policyOf = (type: string, rpId: string | undefined): Policy => ({
    type,
    rpId: rpId?.trim().toLowerCase() || undefined,
    uses: census.passkeys.get(type) ?? 0,
  });
  const [chosen, other] = [
    policyOf('webauthn', realm.webAuthnPolicyRpId),
    policyOf('webauthn-passwordless', realm.webAuthnPolicyPasswordlessRpId),
  ].sort((first, second) => second.uses - first.uses || Number(!first.rpId) - Number(!second.rpId)) as [Policy, Policy];

  if (chosen.uses > 0) notices.add('passkey_host', hostOf(chosen));
  if (chosen.rpId !== other.rpId && (other.uses > 0 || other.rpId)) {
    notices.add('passkey_clash', `${other.type} is for ${hostOf(other)}`, `Ballast uses ${hostOf(chosen)}`);
  }
  if (!chosen.rpId) return undefined;
  const settings = passkeysSchema.safeParse({ rpId: chosen.rpId }).data;
  if (!settings) notices.add('setting', 'the relying party id is not used', 'not a host name');
  return settings;
}

interface Policy {
  type: string;
  rpId: string | undefined;
  uses: number;
}

function hostOf({ rpId }: Policy): string {
  return rpId ?? "Keycloak's host name";
}
