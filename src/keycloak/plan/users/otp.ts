import { Secret as Seed } from 'otpauth';
import { z } from 'zod';
import type { TotpParameters } from '../../../realms/credentials/totp.js';
import type { ExportedRealm } from '../../read/export-schema.js';
import { embedded, integer, text } from '../../read/export-values.js';
import { hasPlaceholder, isMask, unsetNote } from '../../read/placeholders.js';

/** Keycloak makes seeds of 20 bytes, and other systems of 10. A shorter one could be found from a single code. */
const MIN_SEED_BYTES = 10;
const MAX_SEED_BYTES = 1024;
/** A code is good for three periods. */
const MAX_PERIOD_SECONDS = 3600;

const parameters = { algorithm: text.optional(), digits: integer, period: integer };

/** Before version 8 the fields stood in the credential itself, and the seed was not hashed despite its name. */
const otpSchema = z.object({
  ...parameters,
  hashedSaltedValue: text.optional(),
  value: text.optional(),
  secretData: embedded(z.object({ value: text.optional() })),
  credentialData: embedded(z.object({ ...parameters, subType: text.optional(), secretEncoding: text.optional() })),
});

const checkedParameters = z.object({
  algorithm: z.enum(['SHA1', 'SHA256', 'SHA512']),
  digits: z.number().min(6).max(8),
  period: z.number().min(1).max(MAX_PERIOD_SECONDS),
});

/** It is sealed when it is written, since a plan does not know the master key. */
export interface PlannedTotp {
  type: 'totp';
  /** In hex, since a plan's users wait in the spool as JSON. */
  seed: string;
  parameters: TotpParameters;
}

/** What counts where a credential does not state its own. */
export type OtpPolicy = Pick<ExportedRealm, `otpPolicy${'Type' | 'Algorithm' | 'Digits' | 'Period'}`>;

/** @param type `otp`, or the older `totp` or `hotp`. */
export function planOtp(realm: OtpPolicy, type: string, given: unknown): PlannedTotp | { fault: string } {
  const otp = otpSchema.safeParse(given).data;
  if (!otp) return { fault: 'damaged' };
  const { credentialData: data, secretData } = otp;
  const subType = data?.subType ?? (type === 'otp' ? realm.otpPolicyType : type);
  if (subType && subType.toLowerCase() !== 'totp') return { fault: 'not time-based' };

  const secret = secretData?.value ?? otp.hashedSaltedValue ?? otp.value;
  if (!secret) return { fault: 'the export has no secret' };
  if (isMask(secret)) return { fault: 'masked in the export' };
  if (hasPlaceholder(secret)) return { fault: unsetNote(secret) };
  const seed = decode(secret, data?.secretEncoding);
  if (!seed || seed.length < MIN_SEED_BYTES || seed.length > MAX_SEED_BYTES) return { fault: 'damaged' };

  // Old versions write 0 for a number that is not set.
  const own = data ?? otp;
  const checked = checkedParameters.safeParse({
    algorithm: (own.algorithm || realm.otpPolicyAlgorithm || 'SHA1').toUpperCase().replace(/^HMAC/, ''),
    digits: own.digits || realm.otpPolicyDigits || 6,
    period: own.period || realm.otpPolicyPeriod || 30,
  });
  if (!checked.success) return { fault: 'an unusual algorithm, length or period' };
  return { type: 'totp', seed: seed.toString('hex'), parameters: checked.data };
}

function decode(secret: string, encoding: string | undefined): Buffer | undefined {
  if (!encoding) return Buffer.from(secret);
  const letters = /^([A-Z2-7]+)=*$/.exec(secret.replace(/\s/g, '').toUpperCase())?.[1];
  return letters && encoding.toUpperCase() === 'BASE32' ? Buffer.from(Seed.fromBase32(letters).bytes) : undefined;
}
