/** Time-based one-time codes (RFC 6238). */
import { Secret as Seed, TOTP } from 'otpauth';
import { normalizeText } from '../../config/unicode.js';
import type { MasterKey } from '../../crypto/master-key.js';
import type { Sealer } from '../../crypto/sealer.js';
import type { Transaction } from '../../store/transaction.js';
import { storedSealer } from '../kinds/stored-seals.js';
import { factorKind, type Totp, type User } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { type FactorRules, factorsOf, ofType } from './factors.js';

export const totpRules: FactorRules<'totp'> = {
  type: 'totp',
  name: 'account.totp',
  // Each code is tried against all of a user's authenticator apps, so each app makes a guess likelier to hit.
  max: 5,
  isGuessable: true,
};

export type TotpParameters = Pick<Totp, 'algorithm' | 'digits' | 'period'>;

/** Some authenticator apps silently ignore any other parameters. */
export const USUAL_TOTP: TotpParameters = { algorithm: 'SHA1', digits: 6, period: 30 };

function sealer(masterKey: MasterKey): Sealer<string> {
  return storedSealer(masterKey, 'totp seed');
}

export function sealTotp(masterKey: MasterKey, realm: string, seed: Buffer, parameters: TotpParameters): Totp {
  return { type: 'totp', sealed: sealer(masterKey).seal(realm, seed.toString('hex')), ...parameters };
}

/** What an app is given: the address for a QR code, and the key to type where it cannot scan. */
export function totpSetup(realm: Realm, user: User, seed: Buffer): { uri: string; key: string } {
  const secret = Seed.fromHex(seed.toString('hex'));
  // A colon separates the two names in the address, and long names make a QR code too dense to scan.
  const short = (name: string): string => [...name.replaceAll(':', ' ')].slice(0, 48).join('');
  const totp = new TOTP({ issuer: short(realm.displayName), label: short(user.username), secret, ...USUAL_TOTP });
  return { uri: totp.toString(), key: secret.base32 };
}

/** The time step that the code belongs to. The steps on either side count, for clocks and slow typing. */
export function stepOfCode(
  realm: Realm,
  { sealed, algorithm, digits, period }: Totp,
  typed: string,
): number | undefined {
  const seed = sealer(realm.masterKey).open(realm.name, sealed);
  if (seed === undefined) throw new Error('the master key does not open this TOTP seed');
  const token = normalizeText(typed).replace(/\s/g, '');
  if (!/^\d+$/.test(token)) return undefined;
  const timestamp = realm.store.now;
  const drift = TOTP.validate({ token, secret: Seed.fromHex(seed), algorithm, digits, period, timestamp, window: 1 });
  return drift === null ? undefined : TOTP.counter({ period, timestamp }) + drift;
}

/** Tells whether the code is right and new. Once used, neither it nor an older one works again. */
export async function spendTotp(realm: Realm, transaction: Transaction, user: User, typed: string): Promise<boolean> {
  for (const factor of ofType(await factorsOf(transaction, user), 'totp')) {
    const step = stepOfCode(realm, factor.credential, typed);
    if (step === undefined || step <= factor.counter) continue;
    await transaction.patch(factorKind, factor.id, { counter: step, lastUsedAt: transaction.now });
    return true;
  }
  return false;
}
