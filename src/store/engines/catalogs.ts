/** How each engine describes its tables. */
import { list, type Sql, sql } from './sql.js';

export interface CatalogColumn {
  table: string;
  name: string;
  /** As a migration spells it, such as `text COLLATE "C" NOT NULL`. */
  definition: string;
}

export interface CatalogIndex {
  table: string;
  kind: 'primary key' | 'index';
  /** Such as `realm, id`. */
  columns: string;
}

export interface Catalog {
  columns(tables: string[]): Sql<CatalogColumn>;
  indexes(tables: string[]): Sql<CatalogIndex>;
}

export const POSTGRES_CATALOG: Catalog = {
  columns: (tables) => sql`
    SELECT "table", attname AS name, concat_ws(' ', format_type(atttypid, atttypmod),
             (SELECT 'COLLATE ' || quote_ident(collname) FROM pg_collation WHERE oid = attcollation AND collname <> 'default'),
             CASE WHEN attnotnull THEN 'NOT NULL' END) AS definition
    FROM unnest(${tables}::text[]) "table" JOIN pg_attribute ON attrelid = to_regclass("table")
    WHERE attnum > 0 AND NOT attisdropped`,
  indexes: (tables) => sql`
    SELECT "table", CASE WHEN indisprimary THEN 'primary key' ELSE 'index' END AS kind,
           (SELECT string_agg(attname, ', ' ORDER BY place) FROM unnest(indkey) WITH ORDINALITY key (number, place)
            JOIN pg_attribute ON attrelid = indrelid AND attnum = number) AS columns
    FROM unnest(${tables}::text[]) "table" JOIN pg_index ON indrelid = to_regclass("table")
    WHERE indisvalid`,
};

export const SQLITE_CATALOG: Catalog = {
  columns: (tables) => sql`
    SELECT own.name AS "table", part.name, lower(part.type) || iif(part."notnull" OR part.pk, ' NOT NULL', '') AS definition
    FROM sqlite_schema own, pragma_table_info(own.name) part WHERE own.name IN (${list(tables)})`,
  // A primary key of one integer has no index, so keys are read from the columns.
  indexes: (tables) => sql`
    SELECT own.name AS "table", 'primary key' AS kind,
           (SELECT group_concat(name, ', ' ORDER BY pk) FROM pragma_table_info(own.name) WHERE pk > 0) AS columns
    FROM sqlite_schema own WHERE own.name IN (${list(tables)})
    UNION ALL
    SELECT tbl_name, 'index', (SELECT group_concat(name, ', ' ORDER BY seqno) FROM pragma_index_info(own.name))
    FROM sqlite_schema own WHERE type = 'index' AND tbl_name IN (${list(tables)})`,
};
