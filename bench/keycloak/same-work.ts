/** Checks that both servers do the same costly work, from what they store and send and not from their settings. */
import { randomUUID } from 'node:crypto';
import { createLocalJWKSet, jwtVerify } from 'jose';
import type { Postgres } from '../../test/support/postgres.js';
import { until } from '../../test/support/processes.js';
import { figure, printTable } from '../report.js';
import type { Server } from './server.js';

type Work = Record<'hash' | 'signature' | 'commits' | 'sizes', string>;

/** The log's length, once every statement so far is in it. */
async function loggedSoFar(postgres: Postgres): Promise<number> {
  const mark = `SELECT '${randomUUID()}'`;
  await until('PostgreSQL logs statements', async () => {
    await postgres.query('postgres', mark);
    return postgres.log.includes(mark);
  });
  return postgres.log.length;
}

/** A transaction may ask PostgreSQL not to wait for the disk, whatever the database's own setting. */
async function commitsOf(postgres: Postgres, { apps }: Server): Promise<string> {
  await postgres.set('log_statement', 'all');
  const from = await loggedSoFar(postgres);
  await apps.login();
  await apps.refresh();
  const to = await loggedSoFar(postgres);
  await postgres.set('log_statement', 'none');
  return /SET (LOCAL )?synchronous_commit (TO|=) '?off/i.test(postgres.log.slice(from, to))
    ? 'asynchronous'
    : 'durable';
}

async function workOf(postgres: Postgres, server: Server): Promise<Work> {
  const { apps, contender } = server;
  const keys = createLocalJWKSet(await apps.keys());
  const { access_token, id_token } = await apps.login();
  const signatures = new Set<string>();
  for (const token of [access_token, id_token, (await apps.clientCredentials()).access_token]) {
    const { protectedHeader } = await jwtVerify(token, keys);
    // An RSA signature is as long as its key.
    const bits = 8 * Buffer.from(token.split('.')[2] as string, 'base64url').length;
    signatures.add(`${protectedHeader.alg}, ${bits} bits`);
  }
  return {
    hash: (await contender.storedHashes()).join('; '),
    signature: [...signatures].join('; '),
    commits: await commitsOf(postgres, server),
    sizes: `${figure(access_token.length)} / ${figure(id_token.length)}`,
  };
}

export async function checkSameWork(postgres: Postgres, servers: Server[]): Promise<void> {
  const works: Work[] = [];
  for (const server of servers) works.push(await workOf(postgres, server));
  printTable(
    ['The work', 'Ballast', 'Keycloak'],
    [
      ['Stored password hashes', ...works.map(({ hash }) => hash)],
      ["Tokens' signatures", ...works.map(({ signature }) => signature)],
      ['Commits of a login and a refresh', ...works.map(({ commits }) => commits)],
      ['Bytes of an access / ID token', ...works.map(({ sizes }) => sizes)],
    ],
  );
  if (new Set(works.map(({ hash, signature, commits }) => hash + signature + commits)).size > 1) {
    throw new Error('the servers do not hash, sign and commit alike, so their figures cannot be compared');
  }
}
