/**
 * The third migration's work on the rows. The rest of this folder is frozen, but this file asks today's code for what
 * only follows from the records: the index's terms, the totals, and whether a record has a conflict. That is sound,
 * because a later migration that changes one of those must work it out anew for every database anyway.
 */
import type { Keys } from '../../crypto/secret.js';
import { batchesOf } from '../../store/batches.js';
import type { Conversion } from '../../store/conversion.js';
import type { Statement } from '../../store/engines/engine.js';
import { sql } from '../../store/engines/sql.js';
import { storable } from '../../store/queries/rows.js';
import { conflictsIn } from '../../store/records/join.js';
import { type AnyKind, type State, viewOf } from '../../store/records/kind.js';
import { insertRows, type Row } from '../../store/tables.js';
import { reindexStatements } from '../../store/terms/entries.js';
import { resourceKind } from '../kinds/resources.js';
import { realmKind } from '../kinds/setup.js';
import { totalsOf } from '../resources/totals.js';
import type { Lifecycle } from './formats.js';
import { invented } from './registers.js';
import { convertSetup } from './setup.js';

/** SQLite keeps each statement that it has prepared, so they must be few in kind and small. */
const ROWS_PER_STATEMENT = 25;

function statesOf<Old>(rows: Row[] = []): Map<string, Old> {
  return new Map(rows.map(({ id, fields }) => [id, JSON.parse(fields as string)]));
}

/** As it will be read, without what is `undefined`. */
function asStored(state: Lifecycle): State {
  return JSON.parse(JSON.stringify(state));
}

function conflictMark(kind: AnyKind, state: State): 1 | null {
  return conflictsIn(kind, state).length > 0 ? 1 : null;
}

function inserts(table: string, rows: Row[]): Statement[] {
  return [...batchesOf(rows, ROWS_PER_STATEMENT)].map((batch) => insertRows(table, batch));
}

function convert(keys: Keys, { realm, revision, fields }: Row, rows: Record<string, Row[]>): Statement[] {
  const setup = convertSetup(realm, keys, {
    realm: JSON.parse(fields as string),
    clients: statesOf(rows.clients),
    roles: statesOf(rows.roles),
    groups: statesOf(rows.groups),
    consumers: statesOf(rows.consumers),
  });
  const rowOf = (id: string, state: Lifecycle & object): Row => ({
    realm,
    id,
    revision: revision as number,
    fields: JSON.stringify(state),
    deleted: state.deleted ? 1 : 0,
  });
  const resources = setup.resources.map(({ kind, name, state }) => {
    const [id, after] = [`${kind}/${name}`, asStored(state)];
    const row = {
      ...rowOf(storable(id), after),
      type: after.deleted ? null : kind,
      name: after.deleted ? null : storable(name),
      lower_name: after.deleted ? null : storable(name.toLowerCase()),
      conflicted: conflictMark(resourceKind, after),
    } as Row;
    return { kind: resourceKind, id, after, row };
  });
  const live = resources.filter(({ after }) => !after.deleted);
  const totals = { totals: invented(totalsOf(live.map(({ id, after }) => viewOf(resourceKind.fields, id, after)))) };
  const own = asStored(setup.realm);
  return [
    {
      sql: sql`UPDATE realms SET fields = ${JSON.stringify(own)}, conflicted = ${conflictMark(realmKind, own)},
        revision = revision + 1 WHERE realm = ${realm}`,
    },
    { sql: sql`DELETE FROM clients WHERE realm = ${realm}` },
    ...inserts(
      'clients',
      Array.from(setup.clientEpochs, ([id, state]) => rowOf(id, state)),
    ),
    ...inserts(
      'resources',
      resources.map(({ row }) => row),
    ),
    ...inserts('resource_totals', own.deleted ? [] : [rowOf('totals', totals as Lifecycle)]),
    ...reindexStatements(realm, live),
  ];
}

export function toFormat3(keys: Keys): Conversion {
  return { tables: ['clients', 'roles', 'groups', 'consumers'], convert: (realm, rows) => convert(keys, realm, rows) };
}
