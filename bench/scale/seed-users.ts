/**
 * Fills a realm with copies of one user whom Ballast wrote, with their name records, session and grant. Every id and
 * name of a copy follows from its number, here and in SQL alike, so the benchmark keeps no list of them.
 */

import { createHash } from 'node:crypto';
import { decodeJwt } from 'jose';
import pg from 'pg';
import { writeOwnJwt } from '../../src/crypto/jwt.js';
import { digest, Secret } from '../../src/crypto/secret.js';
import { INDEXED_KINDS } from '../../src/realms/kinds/all.js';
import { KEY_PURPOSE } from '../../src/realms/sessions/refresh-token.js';
import { openEngine } from '../../src/store/store.js';
import { Backfill } from '../../src/store/terms/backfill.js';
import { markUnindexed } from '../../src/store/terms/backlog.js';
import { SECRETS } from '../../test/support/command.js';

/** No other text in a record looks like these. */
export const MODEL = { username: 'model-user', email: 'model@example.com', firstName: 'Model-A', lastName: 'Model-B' };
const FIRST_NAMES = 1000;
/** It shares no factor with the number of first names, so that a full name means one user in a realm of any size. */
const LAST_NAMES = 49_999;
const TABLES = ['users', 'names', 'sessions', 'grants'];
const [DIGITS, LETTERS] = ['0123456789', 'ghijklmnop'];
const secret = new Secret(SECRETS.BALLAST_SECRET);

interface ModelClaims {
  sub: string;
  sid: string;
  ballast: { grant: string };
}

function md5(label: string, number: number): string {
  return createHash('md5').update(`${label}${number}`).digest('hex');
}

function idOf(label: string, number: number): string {
  return md5(label, number).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

function wordOf(label: string, number: number, length: number): string {
  return md5(label, number)
    .slice(0, length)
    .replace(/\d/g, (digit) => LETTERS.charAt(Number(digit)));
}

export const idSql = (label: string): string => `md5('${label}' || n)::uuid::text`;
const wordSql = (label: string, number: string, length: number): string =>
  `translate(left(md5('${label}' || ${number}), ${length}), '${DIGITS}', '${LETTERS}')`;
const digestSql = (text: string): string => `translate(encode(sha256(${text}::bytea), 'base64'), '+/=', '-_')`;

export const usernameOf = (number: number): string => wordOf('username', number, 14);
export const userIdOf = (number: number): string => idOf('user', number);
export const lastNameOf = (number: number): string => wordOf('last', number % LAST_NAMES, 8);
export const firstNameOf = (number: number): string => wordOf('first', number % FIRST_NAMES, 6);

/** The refresh token that each copy would have got, given the model's. */
export function refreshTokens(modelToken: string): (number: number) => string {
  const model = decodeJwt<ModelClaims>(modelToken);
  return (number) => {
    const ballast = { ...model.ballast, grant: idOf('grant', number) };
    const claims = { ...model, sub: idOf('user', number), sid: idOf('session', number), ballast };
    return writeOwnJwt(claims, secret.id, secret.key(KEY_PURPOSE));
  };
}

/** As is usual, an address starts with the username. */
export async function seedUsers(database: pg.Client, modelToken: string, count: number): Promise<void> {
  const { sub, sid, ballast } = decodeJwt<ModelClaims>(modelToken);
  const user = { [sub]: idSql('user') };
  const session = { [sid]: idSql('session') };
  const username = wordSql('username', 'n', 14);
  const email = `(${username} || '@example.com')`;
  const [first, last] = [wordSql('first', `n % ${FIRST_NAMES}`, 6), wordSql('last', `n % ${LAST_NAMES}`, 8)];
  const names = { [MODEL.username]: username, [MODEL.email]: email };
  for (const [name, text] of [
    [MODEL.firstName, first],
    [MODEL.lastName, last],
  ] as const) {
    Object.assign(names, { [name]: text, [name.toLowerCase()]: text });
  }

  await withoutIndexes(database, TABLES, async () => {
    await copy(database, 'users', sub, count, { ...user, ...names });
    for (const [name, text] of [
      [MODEL.username, username],
      [MODEL.email, email],
    ] as const) {
      await copy(database, 'names', digest(name), count, { ...user, [digest(name)]: digestSql(text) });
    }
    await copy(database, 'sessions', sid, count, { ...user, ...session });
    await copy(database, 'grants', ballast.grant, count, { ...session, [ballast.grant]: idSql('grant') });
  });
  await database.query(`VACUUM ANALYZE ${TABLES.join(', ')}`);
}

/** Gives the copies their terms, with the steps that Ballast takes after an upgrade. */
export async function indexUsers(database: pg.Client, url: string): Promise<void> {
  const engine = await openEngine({ postgres: url });
  await engine.connect();
  await database.query("DELETE FROM terms WHERE kind = 'users'");
  await withoutIndexes(database, ['terms'], async () => {
    await engine.commit([markUnindexed('users')]);
    const backfill = new Backfill(engine, INDEXED_KINDS);
    while (await backfill.step());
  });
  await engine.close();
  await database.query('VACUUM ANALYZE terms, unindexed');
}

/** @param swaps For each text in the model's row, the SQL for what stands in copy number `n` instead. */
async function copy(
  database: pg.Client,
  table: string,
  id: string,
  count: number,
  swaps: Record<string, string>,
): Promise<void> {
  const { rows } = await database.query(`SELECT * FROM ${table} WHERE id = $1`, [id]);
  const texts = Object.keys(swaps);
  const anyText = new RegExp(`(${texts.join('|')})`);
  const piece = (text: string): string =>
    texts.includes(text) ? `swap${texts.indexOf(text)}` : pg.escapeLiteral(text);
  const columns = Object.values(rows[0]).map((value) =>
    value === null ? 'NULL' : String(value).split(anyText).filter(Boolean).map(piece).join(' || '),
  );
  const swapped = texts.map((text, index) => `${swaps[text]} AS swap${index}`);
  // The offset keeps each swap from being worked out again wherever it is used.
  await database.query(`INSERT INTO ${table} SELECT ${columns.join(', ')}
    FROM (SELECT ${swapped.join(', ')} FROM generate_series(0, ${count - 1}) n OFFSET 0) swaps`);
}

/** Building an index afterwards is many times quicker than growing it. */
async function withoutIndexes(database: pg.Client, tables: string[], load: () => Promise<void>): Promise<void> {
  const { rows } = await database.query<{ tablename: string; indexname: string; indexdef: string }>(
    'SELECT tablename, indexname, indexdef FROM pg_indexes WHERE tablename = ANY ($1)',
    [tables],
  );
  const isKey = (index: string): boolean => index.endsWith('_pkey');
  for (const { tablename, indexname } of rows) {
    await database.query(
      isKey(indexname) ? `ALTER TABLE ${tablename} DROP CONSTRAINT ${indexname}` : `DROP INDEX ${indexname}`,
    );
  }
  await load();
  await database.query("SET maintenance_work_mem = '512MB'");
  for (const { tablename, indexname, indexdef } of rows) {
    await database.query(indexdef);
    if (isKey(indexname)) await database.query(`ALTER TABLE ${tablename} ADD PRIMARY KEY USING INDEX ${indexname}`);
  }
}

/** What the tables take on disk, with their indexes. */
export async function bytesOf(database: pg.Client, tables: string[]): Promise<number> {
  const { rows } = await database.query('SELECT sum(pg_total_relation_size(name)) FROM unnest($1::text[]) name', [
    tables,
  ]);
  return Number(rows[0].sum);
}
