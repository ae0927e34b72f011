/** Compares a database's tables with those that its migrations make. An operator's own tables and indexes are left out. */
import type { CatalogColumn, CatalogIndex } from './engines/catalogs.js';
import type { Engine } from './engines/engine.js';
import type { Sql } from './engines/sql.js';

interface Schema {
  columns: CatalogColumn[];
  indexes: CatalogIndex[];
}

const CREATE_TABLE = /^CREATE TABLE (?:IF NOT EXISTS )?(\w+) \((.*)\)[A-Z ]*$/;
const ADD_COLUMN = /^ALTER TABLE (\w+) ADD (.*)$/;
const CREATE_INDEX = /^CREATE INDEX (\w+) ON (\w+) \((.*?)\)/;
const DROP_INDEX = /^DROP INDEX (\w+)$/;
const DROP_TABLE = /^DROP TABLE (\w+)$/;
const DROP_COLUMN = /^ALTER TABLE (\w+) DROP COLUMN (\w+)$/;
const RENAME_COLUMN = /^ALTER TABLE (\w+) RENAME COLUMN (\w+) TO (\w+)$/;
const COMMA_OUTSIDE_BRACKETS = /,(?![^(]*\))/;

/** Works out what these statements leave behind. It knows only the forms that migrations use. */
function schemaAfter(statements: Sql[]): Schema {
  let columns: CatalogColumn[] = [];
  const indexes = new Map<string, CatalogIndex>();

  function addToTable(table: string, part: string): void {
    const [name = '', type] = part.split(' ');
    const key = /PRIMARY KEY(?: \((.*)\))?/.exec(part);
    if (key) indexes.set(table, { table, kind: 'primary key', columns: key[1] ?? name });
    if (key?.[1]) return;
    const definition = [type, /COLLATE \S+/.exec(part)?.[0], (key || part.includes('NOT NULL')) && 'NOT NULL'];
    columns.push({ table, name, definition: definition.filter(Boolean).join(' ') });
  }

  function dropColumns(table: string, name?: string): void {
    columns = columns.filter((column) => column.table !== table || (name !== undefined && column.name !== name));
  }

  function renameColumn(table: string, from: string, to: string): void {
    for (const column of columns) if (column.table === table && column.name === from) column.name = to;
  }

  const forms: [RegExp, (...captured: [string, string, string]) => void][] = [
    [
      CREATE_TABLE,
      (table, parts) => {
        for (const part of parts.split(COMMA_OUTSIDE_BRACKETS)) addToTable(table, part.trim());
      },
    ],
    [ADD_COLUMN, addToTable],
    [
      CREATE_INDEX,
      (name, table, list) => indexes.set(name, { table, kind: 'index', columns: list.replaceAll(' DESC', '') }),
    ],
    [DROP_INDEX, (name) => indexes.delete(name)],
    [DROP_TABLE, dropColumns],
    [DROP_COLUMN, dropColumns],
    [RENAME_COLUMN, renameColumn],
  ];
  for (const statement of statements) {
    const text = statement
      .compile(() => '?')
      .text.replace(/"([a-z_]+)"/g, '$1')
      .replace(/\s+/g, ' ');
    for (const [form, follow] of forms) {
      const match = form.exec(text);
      if (match) follow(...(match.slice(1) as [string, string, string]));
    }
  }
  return { columns, indexes: [...indexes.values()] };
}

function tableFaults(table: string, expected: Schema, actual: Schema): string[] {
  const own = <Part extends { table: string }>(parts: Part[]): Part[] => parts.filter((part) => part.table === table);
  const found = new Map(own(actual.columns).map(({ name, definition }) => [name, definition]));
  if (found.size === 0) return [`the table ${table} is missing`];
  const faults: string[] = [];
  for (const { name, definition } of own(expected.columns)) {
    if (!found.has(name)) faults.push(`the column ${table}.${name} (${definition}) is missing`);
    else if (found.get(name) !== definition)
      faults.push(`the column ${table}.${name} is ${found.get(name)}, and should be ${definition}`);
    found.delete(name);
  }
  // A backup would take such a column along, and could then not be restored.
  for (const name of found.keys()) faults.push(`the column ${table}.${name} is unknown`);
  for (const { kind, columns } of own(expected.indexes)) {
    const isThere = own(actual.indexes).some((index) => index.kind === kind && index.columns === columns);
    if (!isThere) faults.push(`the ${kind} on ${table} (${columns}) is missing`);
  }
  return faults;
}

/** An engine, or a snapshot of its database. */
export type SchemaSource = Pick<Engine, 'read' | 'catalog' | 'ddl'>;

export type SchemaParts = 'columns' | 'columns and indexes';

/** Says how the database differs from what these statements make of an empty one. */
export async function schemaFaults(source: SchemaSource, statements: Sql[], parts: SchemaParts): Promise<string[]> {
  const expected = schemaAfter(statements);
  if (parts === 'columns') expected.indexes = [];
  const tables = [...new Set(expected.columns.map(({ table }) => table))];
  const [columns, indexes] = await Promise.all([
    source.read(source.catalog.columns(tables)),
    source.read(source.catalog.indexes(tables)),
  ]);
  return tables.flatMap((table) => tableFaults(table, expected, { columns, indexes }));
}
