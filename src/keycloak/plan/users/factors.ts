import { derivedId } from '../../../crypto/secret.js';
import { FACTOR_RULES } from '../../../realms/credentials/factor-types.js';
import { passkeyId } from '../../../realms/credentials/passkeys.js';
import type { Passkey } from '../../../realms/kinds/users.js';
import type { ExportedCredential, ExportedUser } from '../../read/export-schema.js';
import { WEBAUTHN_TYPES } from '../../read/export-schema.js';
import { oneLine } from '../../read/export-values.js';
import type { Translation } from '../translation.js';
import { type OtpPolicy, type PlannedTotp, planOtp } from './otp.js';
import { planPasskey } from './webauthn.js';

const NOT_FACTORS = ['password', 'password-history', 'kerberos'];

export interface PlannedFactor {
  /** The same at every import, so that a factor that its user removed stays removed. */
  id: string;
  credential: PlannedTotp | Passkey;
  label: string | undefined;
  createdAt: number;
  counter?: number;
}

export interface PlannedFactors {
  carried: PlannedFactor[];
  /** What the user had in Keycloak. These go in `secondFactors` for as long as they have no factor in Ballast. */
  marks: string[];
}

type Surroundings = Pick<Translation, 'notices' | 'now'> & { realm: OtpPolicy };

export function planFactors(
  translation: Surroundings,
  user: Pick<ExportedUser, 'credentials' | 'totp'>,
  { id, username }: { id: string; username: string },
): PlannedFactors {
  const credentials = user.credentials
    .filter(({ type }) => !NOT_FACTORS.includes(type))
    .toSorted((first, second) => (first.priority ?? 0) - (second.priority ?? 0));
  const carried: PlannedFactor[] = [];
  for (const [position, exported] of credentials.entries()) {
    const leaveOut = (cause: string): void =>
      translation.notices.add('factor_left_out', username, `${exported.type}: ${cause}`);
    const factor = planFactor(translation, exported, derivedId('keycloak otp', id, exported.id ?? String(position)));
    if ('fault' in factor) {
      leaveOut(factor.fault);
      continue;
    }
    const { type, max } = FACTOR_RULES[factor.credential.type];
    const ofType = carried.filter(({ credential }) => credential.type === type);
    if (ofType.some((earlier) => isSame(earlier, factor))) continue;
    if (ofType.length < max) carried.push(factor);
    else leaveOut(`more than ${max}`);
  }
  return { carried, marks: [...new Set([...credentials.map(markOf), ...(user.totp ? ['otp'] : [])])] };
}

function markOf({ type }: ExportedCredential): string {
  return type.replace(/^[th]otp$/, 'otp');
}

function planFactor(
  { realm, now }: Surroundings,
  exported: ExportedCredential,
  totpId: string,
): PlannedFactor | { fault: string } {
  const { type, given, userLabel, createdDate = now } = exported;
  const shared = { label: oneLine(userLabel), createdAt: Math.max(0, Math.min(createdDate, now)) };
  if (markOf(exported) === 'otp') {
    const credential = planOtp(realm, type, given);
    return 'fault' in credential ? credential : { id: totpId, credential, ...shared };
  }
  if (!WEBAUTHN_TYPES.includes(type)) return { fault: 'Ballast cannot check it' };
  const planned = planPasskey(type, given);
  if ('fault' in planned) return planned;
  const { passkey, counter } = planned;
  return { id: passkeyId(passkey.credentialId), credential: passkey, counter, ...shared };
}

/** Two records of one seed would each accept a code once. */
function isSame({ id, credential: first }: PlannedFactor, { id: otherId, credential: second }: PlannedFactor): boolean {
  return id === otherId || ('seed' in first && 'seed' in second && first.seed === second.seed);
}
