/** The two servers behind one interface, and all the settings that each is given. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { CURRENT_SCHEME } from '../../src/crypto/password-hash.js';
import { KeycloakServer } from '../../test/peers/support/keycloak.js';
import { admin } from '../../test/support/app.js';
import { atEnd } from '../../test/support/cleanup.js';
import { Installation, type Urls } from '../../test/support/command.js';
import type { Program } from '../../test/support/processes.js';
import { SECRET } from '../fixture.js';
import { succeeded } from '../scale/rig.js';
import { startBallast } from '../servers.js';
import { REALM, type RealmExport } from './realm.js';

export interface Contender {
  name: string;
  urls: Urls;
  /** One connection to its database. */
  database: pg.Pool;
  start(): Promise<Program>;
  importRealm(realm: RealmExport): Promise<void>;
  /** Makes a realm through the API, with a client `shop` that may use client credentials. */
  createRealm(name: string): Promise<unknown>;
  /** Each distinct hash setting among the stored passwords of `REALM`. */
  storedHashes(): Promise<string[]>;
}

/** As many as Keycloak has threads for requests, so that none waits for a connection. */
const KEYCLOAK_CONNECTIONS = '50';

/** docs/performance.md gives the reason for each. */
function keycloakSettings(): Record<string, string> {
  if (CURRENT_SCHEME.algorithm !== 'argon2id') throw new Error('Keycloak must be told of the new password hash');
  return {
    JAVA_OPTS_KC_HEAP: '-Xms64m -Xmx950m',
    KC_DB_POOL_INITIAL_SIZE: KEYCLOAK_CONNECTIONS,
    KC_DB_POOL_MIN_SIZE: KEYCLOAK_CONNECTIONS,
    KC_DB_POOL_MAX_SIZE: KEYCLOAK_CONNECTIONS,
    KC_HTTP_MAX_QUEUED_REQUESTS: '1000',
    KC_CACHE_EMBEDDED_REALMS_MAX_COUNT: '50000',
    KC_SPI_CONNECTIONS_JPA__QUARKUS__ASYNC_COMMIT: 'false',
    KC_SPI_PASSWORD_HASHING__ARGON2__MEMORY: String(CURRENT_SCHEME.memoryKib),
    KC_SPI_PASSWORD_HASHING__ARGON2__ITERATIONS: String(CURRENT_SCHEME.passes),
    KC_SPI_PASSWORD_HASHING__ARGON2__PARALLELISM: String(CURRENT_SCHEME.lanes),
  };
}

function connect(connectionString: string): pg.Pool {
  const pool = new pg.Pool({ connectionString, max: 1, idleTimeoutMillis: 0 });
  // The outage ends the idle connection, and the next query opens another.
  pool.on('error', () => {});
  atEnd(() => pool.end());
  return pool;
}

function describeHash(algorithm: string, version: number, memoryKib: number, passes: number, lanes: number): string {
  return `${algorithm} v${version}, m=${memoryKib}, t=${passes}, p=${lanes}`;
}

export async function ballastOn(url: string): Promise<Contender> {
  const installation = await Installation.create({ database: url });
  const database = connect(url);
  return {
    name: 'Ballast',
    urls: installation.urls,
    database,
    start: () => startBallast(installation),
    async importRealm(realm) {
      const file = join(installation.folder, `${realm.realm}-realm.json`);
      writeFileSync(file, JSON.stringify(realm));
      const { code, stdout, stderr } = await installation.run(['import', 'keycloak', file]);
      if (code !== 0) throw new Error(`the import failed:\n${stdout}${stderr}`);
    },
    createRealm(name) {
      const clients = { shop: { secret: SECRET, grants: ['client_credentials'] } };
      return succeeded(admin(installation.urls, 'PUT', `/realms/${name}`, { clients }));
    },
    async storedHashes() {
      const { rows } = await database.query(
        `SELECT DISTINCT substring(fields FROM '"scheme":(\\{[^}]*\\})')::jsonb AS scheme
          FROM users WHERE realm = $1 AND fields LIKE '%"scheme":%'`,
        [REALM],
      );
      return rows.map(({ scheme }) =>
        describeHash(scheme.algorithm, scheme.version, scheme.memoryKib, scheme.passes, scheme.lanes),
      );
    },
  };
}

export async function keycloakOn(url: string): Promise<Contender> {
  const server = await KeycloakServer.create(url, keycloakSettings());
  const database = connect(url);
  return {
    name: 'Keycloak',
    urls: server.urls,
    database,
    start: () => server.start(),
    importRealm: (realm) => server.loadRealm(realm),
    createRealm(realm) {
      const clients = [{ clientId: 'shop', secret: SECRET, serviceAccountsEnabled: true, standardFlowEnabled: false }];
      return server.admin('POST', '/realms', { realm, enabled: true, clients });
    },
    async storedHashes() {
      const { rows } = await database.query(
        `SELECT DISTINCT credential_data::jsonb AS scheme FROM credential
          JOIN user_entity ON user_entity.id = user_id JOIN realm ON realm.id = realm_id WHERE realm.name = $1`,
        [REALM],
      );
      return rows.map(({ scheme: { algorithm, hashIterations, additionalParameters } }) => {
        const { type, version, memory, parallelism } = additionalParameters;
        // Keycloak writes Argon2's version 0x13 as "1.3".
        const versionNumber = Number.parseInt(String(version).replace('.', ''), 16);
        return describeHash(algorithm + type, versionNumber, Number(memory), hashIterations, Number(parallelism));
      });
    },
  };
}
