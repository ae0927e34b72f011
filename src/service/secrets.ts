import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Environment } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { MasterKey } from '../crypto/master-key.js';
import { randomToken, Secret } from '../crypto/secret.js';
import { Failure } from '../telemetry/errors.js';
import { masterKeyFile, refuseLostKey } from './data-files.js';

const MIN_LENGTH = 32;

export const SECRET_VARIABLES = [
  'BALLAST_SECRET',
  'BALLAST_PREVIOUS_SECRET',
  'BALLAST_ADMIN_TOKEN',
  'BALLAST_GATEWAY_SECRET',
] as const;
type SecretVariable = (typeof SECRET_VARIABLES)[number];

export function missingSecret(variable: SecretVariable, why: string): Failure {
  return new Failure(
    'invalid',
    'missing_secret',
    `${variable} must be set ${why}. Make one with: openssl rand -hex 32`,
  );
}

/** A final newline, which secret stores often add, is not part of the value. */
export function readSecret(environment: Environment, variable: SecretVariable): string | undefined {
  const value = environment[variable]?.trim();
  if (value !== undefined && value.length < MIN_LENGTH)
    throw missingSecret(variable, `to ${MIN_LENGTH} characters or more`);
  return value;
}

/** The contents of a private file, which is made on first use. Processes that race all read the winner's. */
export function keptSecret(file: string, generate: () => string): string {
  if (!existsSync(file)) {
    const draft = `${file}.${randomToken(6)}`;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(draft, `${generate()}\n`, { mode: 0o600, flush: true });
    try {
      linkSync(draft, file);
    } catch (error) {
      if (!existsSync(file)) throw error;
    } finally {
      rmSync(draft);
    }
  }
  return readFileSync(file, 'utf8').trim();
}

/**
 * Used when one process runs both roles and BALLAST_GATEWAY_SECRET is not set. It changes when a rotation of the master
 * key is over.
 */
export function derivedGatewaySecret({ previous, newest }: MasterKey): string {
  return (previous ?? newest).mac('gateway secret', '');
}

export function masterKeyOf(config: Config, environment: Environment): MasterKey {
  const previous = readSecret(environment, 'BALLAST_PREVIOUS_SECRET');
  return new MasterKey(newestSecret(config, environment), previous === undefined ? undefined : new Secret(previous));
}

function newestSecret(config: Config, environment: Environment): Secret {
  const given = readSecret(environment, 'BALLAST_SECRET');
  if (given !== undefined) return new Secret(given);
  if (config.database !== undefined)
    throw missingSecret('BALLAST_SECRET', 'with PostgreSQL, to the same value on every node');
  const file = masterKeyFile(config);
  refuseLostKey(config);
  const kept = keptSecret(file, randomToken);
  if (kept.length < MIN_LENGTH) {
    const message = `${file} holds fewer than ${MIN_LENGTH} characters. Restore it from a backup.`;
    throw new Failure('invalid', 'missing_secret', message);
  }
  return new Secret(kept);
}
