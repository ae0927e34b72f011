import { z } from 'zod';
import { MAX_PASSWORD_LENGTH } from '../../../config/user.js';
import { type HashScheme, type PasswordHash, roundsOf } from '../../../crypto/password-hash.js';
import type { ExportedPassword, ExportedUser } from '../../read/export-schema.js';
import { isMask } from '../../read/placeholders.js';

/** Anyone can make Ballast compute each scheme in a realm, so each must end within seconds. */
const MAX_PBKDF2_ROUNDS = 10_000_000;
const MAX_ARGON2_KIB = 256 * 1024;
const MAX_ARGON2_KIB_PASSES = 2 * 1024 * 1024;
const MAX_ARGON2_LANES = 16;
/** A shorter hash would match wrong passwords too. */
const MIN_HASH_BYTES = 16;
const MAX_BYTES = 1024;
const MIN_ARGON2_SALT_BYTES = 8;

const PBKDF2 = new Map<string, 'sha1' | 'sha256' | 'sha512'>([
  ['pbkdf2', 'sha1'],
  // Some 1.x versions wrote the name of the OTP algorithm on passwords too.
  ['hmacsha1', 'sha1'],
  ['pbkdf2-sha256', 'sha256'],
  ['pbkdf2-sha512', 'sha512'],
]);

/** The defaults are Keycloak's. */
const argon2Parameters = z.object({
  type: z.enum(['d', 'i', 'id']).default('id'),
  version: z.enum(['1.0', '1.3']).default('1.3'),
  memory: z.coerce.number().int().default(7168),
  parallelism: z.coerce.number().int().min(1).default(1),
});

export type PlannedPassword = { hash: PasswordHash } | { plain: string } | { missing: string };

const UNREADABLE = { missing: 'the hash is damaged' };
const TOO_COSTLY = { missing: 'the hash costs more than the limit' };

export function passwordOf({ credentials }: Pick<ExportedUser, 'credentials'>): ExportedPassword | undefined {
  const passwords = credentials.flatMap(({ password }) => password ?? []);
  return passwords.toSorted((first, second) => (first.priority ?? 0) - (second.priority ?? 0))[0];
}

export function planPassword(exported: ExportedPassword): PlannedPassword {
  const { value, secretData, credentialData } = exported;
  if (value) {
    if (isMask(value)) return { missing: 'masked in the export' };
    return value.length > MAX_PASSWORD_LENGTH ? { missing: 'too long' } : { plain: value };
  }
  const algorithm = (credentialData?.algorithm ?? exported.algorithm ?? 'pbkdf2').toLowerCase();
  if (algorithm !== 'argon2' && !PBKDF2.has(algorithm)) return { missing: `hashed with ${algorithm.slice(0, 40)}` };

  const hashText = secretData?.value ?? exported.hashedSaltedValue;
  if (!hashText) return { missing: 'the export has no hash' };
  const [hash, salt] = [decode(hashText), decode(secretData?.salt ?? exported.salt)];
  const iterations = credentialData?.hashIterations ?? exported.hashIterations ?? 0;
  if (!hash || !salt || hash.length < MIN_HASH_BYTES || iterations < 1) return UNREADABLE;
  const planned = (scheme: HashScheme): PlannedPassword => ({
    hash: { scheme, salt: salt.toString('base64'), hash: hash.toString('base64') },
  });
  const shared = { bytes: hash.length, normalized: false };

  const digest = PBKDF2.get(algorithm);
  if (digest) {
    const scheme = { algorithm: 'pbkdf2', digest, iterations, ...shared } as const;
    return roundsOf(scheme) > MAX_PBKDF2_ROUNDS ? TOO_COSTLY : planned(scheme);
  }

  const { data } = argon2Parameters.safeParse(credentialData?.additionalParameters ?? {});
  if (!data || data.memory < 8 * data.parallelism || salt.length < MIN_ARGON2_SALT_BYTES) return UNREADABLE;
  const { type, version, memory: memoryKib, parallelism: lanes } = data;
  if (memoryKib > MAX_ARGON2_KIB || memoryKib * iterations > MAX_ARGON2_KIB_PASSES || lanes > MAX_ARGON2_LANES) {
    return TOO_COSTLY;
  }
  const parameters = { memoryKib, lanes, passes: iterations, ...shared };
  return planned({ algorithm: `argon2${type}`, version: version === '1.0' ? 16 : 19, ...parameters });
}

/** What a scheme costs, for the report. */
export function describeCost(scheme: HashScheme): string {
  return scheme.algorithm === 'pbkdf2'
    ? `PBKDF2 with ${roundsOf(scheme)} rounds of ${scheme.digest}`
    : `Argon2 with ${scheme.memoryKib} KiB and ${scheme.passes} passes`;
}

function decode(base64: string | undefined): Buffer | undefined {
  if (base64 === undefined || !/^[\w+/\s-]*(={1,2}\s*)?$/.test(base64)) return undefined;
  const bytes = Buffer.from(base64, 'base64');
  return bytes.length <= MAX_BYTES ? bytes : undefined;
}
