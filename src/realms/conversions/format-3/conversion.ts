/**
 * The third migration's work on the rows. The rest of this folder is frozen, but this file asks today's code for what
 * only follows from the records: the index's terms, the totals, and whether a record has a conflict. That is sound,
 * because a later migration that changes one of those must work it out anew for every database anyway.
 */
import type { Keys } from '../../../crypto/secret.js';
import { batchesOf } from '../../../queues/batches.js';
import type { Conversion } from '../../../store/conversion.js';
import type { Statement } from '../../../store/engines/engine.js';
import { sql } from '../../../store/engines/sql.js';
import { storable } from '../../../store/queries/rows.js';
import { conflictsIn } from '../../../store/records/join.js';
import { type AnyKind, type State, viewOf } from '../../../store/records/kind.js';
import { insertRows, type Row } from '../../../store/tables.js';
import { reindexStatements } from '../../../store/terms/entries.js';
import { realmKind } from '../../kinds/realm-record.js';
import { type ResourceRecord, resourceKind } from '../../kinds/resources.js';
import { totalsOf } from '../../resources/totals.js';
import type { Lifecycle, NamedResource } from './formats.js';
import { invented } from './registers.js';
import { convertSetup } from './setup.js';

/** SQLite keeps each statement that it has prepared, so they must be few in kind and small. */
const ROWS_PER_STATEMENT = 25;

type RowsByTable = Record<string, Row[]>;

function stateOf<Old>({ fields }: Row): Old {
  const state = JSON.parse(fields as string);
  if (state?.constructor !== Object) throw new TypeError('a record must be an object');
  return state;
}

function* statesOf<Old>(rows: Row[] = []): Generator<[string, Old]> {
  for (const row of rows) yield [row.id, stateOf(row)];
}

function rowOf({ realm, revision = 1 }: Row, id: string, state: Lifecycle): Row {
  return { realm, id: storable(id), revision, fields: JSON.stringify(state), deleted: state.deleted ? 1 : 0 };
}

/** As it will be read, without what is `undefined`. */
function asStored(state: Lifecycle): State {
  return JSON.parse(JSON.stringify(state));
}

function conflictMark(kind: AnyKind, state: State): 1 | null {
  return conflictsIn(kind, state).length > 0 ? 1 : null;
}

function resourceRow(own: Row, { kind, name }: NamedResource, state: State): Row {
  const ifLive = (text: string): string | null => (state.deleted ? null : storable(text));
  const columns = { type: ifLive(kind), name: ifLive(name), lower_name: ifLive(name.toLowerCase()) };
  return { ...rowOf(own, `${kind}/${name}`, state), ...columns, conflicted: conflictMark(resourceKind, state) };
}

/** With their terms and their totals. @param own The realm's row. */
function* insertResources(own: Row, resources: Iterable<NamedResource>): Generator<Statement> {
  const live: ResourceRecord[] = [];
  for (const batch of batchesOf(resources, ROWS_PER_STATEMENT)) {
    const records = batch.map((resource) => {
      const after = asStored(resource.state);
      const row = resourceRow(own, resource, after);
      if (!after.deleted) live.push(viewOf(resourceKind.fields, row.id, after));
      return { kind: resourceKind, id: row.id, after, row };
    });
    yield insertRows(
      'resources',
      records.map(({ row }) => row),
    );
    yield* reindexStatements(own.realm, records);
  }
  const totals: State = { totals: invented(totalsOf(live)) };
  if (!own.deleted) yield insertRows('resource_totals', [rowOf(own, 'totals', totals)]);
}

/** Keeps the rows' texts as they are, which also closes their realm. */
function* keepDamaged(damaged: RowsByTable): Generator<Statement> {
  for (const [table, rows] of Object.entries(damaged)) {
    for (const { realm, id, fields } of rows) {
      const state: State = { text: invented(fields) };
      yield insertRows('damaged_rows', [rowOf({ realm, id }, `${table}/${id}`, state)]);
    }
  }
}

function* convert(keys: Keys, own: Row, rows: RowsByTable, damaged: RowsByTable = {}): Generator<Statement> {
  const { realm } = own;
  const setup = convertSetup(realm, keys, {
    realm: stateOf(own),
    damagedClients: damaged.clients?.map(({ id }) => id) ?? [],
    clients: new Map(statesOf(rows.clients)),
    roles: statesOf(rows.roles),
    groups: statesOf(rows.groups),
    consumers: statesOf(rows.consumers),
  });
  const state = asStored(setup.realm);
  yield {
    sql: sql`UPDATE realms SET fields = ${JSON.stringify(state)}, conflicted = ${conflictMark(realmKind, state)},
      revision = revision + 1 WHERE realm = ${realm}`,
  };
  yield { sql: sql`DELETE FROM clients WHERE realm = ${realm}` };
  for (const batch of batchesOf(setup.clientEpochs, ROWS_PER_STATEMENT)) {
    yield insertRows(
      'clients',
      batch.map(([id, epoch]) => rowOf(own, id, epoch)),
    );
  }
  for (const [id, declaration] of setup.declarations) yield insertRows('declarations', [rowOf(own, id, declaration)]);
  yield* insertResources(own, setup.resources);
  yield* keepDamaged(setup.hasBrokenSeal ? { ...damaged, realms: [own] } : damaged);
}

/** A conversion does no I/O, so only what it was given can make it throw. */
function attempt(conversion: Generator<Statement>): Statement[] | undefined {
  try {
    return [...conversion];
  } catch {
    return undefined;
  }
}

/** For a realm that cannot be converted as a whole. It tries each row alone, to find those that are at fault. */
function convertAroundDamage(keys: Keys, own: Row, rows: RowsByTable): Statement[] {
  const blank = { ...own, fields: '{}' };
  const [whole, damaged]: [RowsByTable, RowsByTable] = [{}, {}];
  for (const [table, all] of Object.entries(rows)) {
    const faulty = new Set(all.filter((row) => !attempt(convert(keys, blank, { [table]: [row] }))));
    whole[table] = all.filter((row) => !faulty.has(row));
    damaged[table] = [...faulty];
  }
  // Without the realm's own record, nothing tells who set what. So all its rows are kept as they are.
  return attempt(convert(keys, own, whole, damaged)) ?? [...convert(keys, blank, {}, { ...rows, realms: [own] })];
}

export function toFormat3(keys: Keys): Conversion {
  return {
    tables: ['clients', 'roles', 'groups', 'consumers'],
    convert: (realm, rows) => attempt(convert(keys, realm, rows)) ?? convertAroundDamage(keys, realm, rows),
  };
}
