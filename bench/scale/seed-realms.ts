/** Copies a realm that the API made. The copies share its key pairs, since making 10,000 RSA keys takes half an hour. */
import type pg from 'pg';
import { Sealer } from '../../src/crypto/sealer.js';
import { Secret } from '../../src/crypto/secret.js';
import { secretDigest } from '../../src/realms/kinds/client-digests.js';
import { RECORD_TABLES, type Row } from '../../src/store/tables.js';
import { SECRETS } from '../../test/support/command.js';
import { SECRET } from '../fixture.js';

const BATCH = 1000;
const secret = new Secret(SECRETS.BALLAST_SECRET);
const SEALED = new RegExp(`${secret.id}[\\w-]{40,}`, 'g');

export const realmName = (number: number): string => `tenant-${number}`;
const MODEL = realmName(0);

/** Whatever is sealed or digested is bound to the realm's name. */
function copyOf(row: Row, table: string, realm: string): Row {
  if (table === 'terms') return { ...row, realm };
  const sealer = new Sealer(secret, table === 'signing_keys' ? 'signing key' : 'realm declaration');
  const context = (name: string): string => (table === 'signing_keys' ? `${name}/${row.id}` : name);
  const redigest = (text: string): string =>
    text.replace(secretDigest(MODEL, 'shop', SECRET), secretDigest(realm, 'shop', SECRET));
  const fields = String(row.fields).replace(SEALED, (sealed) => {
    const content = sealer.open(context(MODEL), sealed);
    if (content === undefined) throw new Error(`the benchmark cannot copy what is sealed in ${table}`);
    return sealer.seal(context(realm), JSON.parse(redigest(JSON.stringify(content))));
  });
  return { ...row, realm, id: row.id === MODEL ? realm : row.id, fields: redigest(fields) };
}

/** Adds the realms from number 1 on. */
export async function seedRealms(database: pg.Client, count: number): Promise<void> {
  const names = Array.from({ length: count - 1 }, (_, index) => realmName(index + 1));
  for (const table of [...RECORD_TABLES, 'terms']) {
    const { rows } = await database.query<Row>(`SELECT * FROM ${table} WHERE realm = $1`, [MODEL]);
    for (let start = 0; start < names.length && rows.length > 0; start += BATCH) {
      const copies = names.slice(start, start + BATCH).flatMap((name) => rows.map((row) => copyOf(row, table, name)));
      await database.query(`INSERT INTO ${table} SELECT * FROM json_populate_recordset(NULL::${table}, $1)`, [
        JSON.stringify(copies),
      ]);
    }
  }
  await database.query('INSERT INTO placements SELECT unnest($1::text[]), shard FROM placements WHERE realm = $2', [
    names,
    MODEL,
  ]);
  await database.query('VACUUM ANALYZE');
}
