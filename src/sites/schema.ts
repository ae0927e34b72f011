/**
 * What joining adds to a database. None of it needs keeping: a backup leaves it out, and it can be made again at any
 * time.
 *
 * A trigger inserts each record's new state into the table `mailbox` and deletes it again, so that it stays only in the
 * write-ahead log. The peers' subscriptions read it from there, and a trigger at each peer turns it into a row of
 * `inbox`. The record tables are never replicated directly, since one clash of keys would stop a subscription for good.
 */
import { CHANNEL, type Statement } from '../store/engines/engine.js';
import { name, Sql, sql } from '../store/engines/sql.js';
import { INCARNATION } from '../store/installation.js';
import { INBOX_TOPIC } from '../store/journal.js';
import { installationChangeEvent } from '../store/migrations.js';
import type { AnyKind } from '../store/records/kind.js';
import { DATABASE_NOW } from '../store/shards/fences.js';

export const TRIGGER = 'ballast_mail';
/**
 * If this many changes pile up in the inbox because no node merges them, they are dropped. A repair fetches them later.
 */
export const MAX_INBOX = 5_000_000;

/** For statements that take no parameters. Only constants and names that the config has checked go into them. */
export function ddl(text: string): Statement {
  return { sql: new Sql([text], []) };
}

/** A site's name as a part of an SQL name. Sites' names have no underscores, so two cannot get the same result. */
export function inName(site: string): string {
  return site.replaceAll('-', '_');
}

export function publicationFor(receiver: string): string {
  return `ballast_to_${inName(receiver)}`;
}

/** Keeps the rest of this transaction's changes from being replicated back to `site`, where they came from. */
export function skipReplicationTo(site: string): Statement {
  return { sql: sql`SELECT set_config('ballast.skip', ${site}, true)` };
}

const TABLES = `
  CREATE SCHEMA IF NOT EXISTS ballast_sites;
  CREATE TABLE IF NOT EXISTS ballast_sites.mailbox (
    sender text, skip text, kind text, realm text, id text, fields text);
  CREATE TABLE IF NOT EXISTS ballast_sites.inbox (
    position bigint GENERATED ALWAYS AS IDENTITY, commit xid8 DEFAULT pg_current_xact_id(),
    sender text, kind text, realm text, id text, fields text, PRIMARY KEY (sender, position));
  CREATE TABLE IF NOT EXISTS ballast_sites.set_aside (
    sender text, kind text, realm text, id text, reason text, PRIMARY KEY (sender, kind, realm, id));
  CREATE TABLE IF NOT EXISTS ballast_sites.links (
    peer text PRIMARY KEY, state text DEFAULT 'connecting', detail text, slot text, stream text,
    copies_wanted integer DEFAULT 1, copies_done integer DEFAULT 0, last_copy text);
  CREATE TABLE IF NOT EXISTS ballast_sites.standing (
    id integer PRIMARY KEY, incarnation text, alive_at bigint, behind text, behind_since bigint, behind_mail bigint);
  CREATE TABLE IF NOT EXISTS ballast_sites.spends (
    realm text, id text, site text, until bigint, PRIMARY KEY (realm, id))`;

/** `IF NOT EXISTS` would lock the table even when there is nothing to do. */
const INDEX = `DO $$ BEGIN
  IF to_regclass('ballast_sites.spends_until') IS NULL THEN CREATE INDEX spends_until ON ballast_sites.spends (until);
  END IF; END $$`;

/**
 * Goes before statements that lock tables which requests use. Requests queue behind a lock that is being waited for, so
 * the wait is short: it ends before PostgreSQL would look for a deadlock and cancel a request instead. The advisory
 * lock makes two such transactions take turns.
 */
export const YIELDING = ddl("SELECT set_config('lock_timeout', '400ms', true), pg_advisory_xact_lock(1953719668)");

/** The order in which a commit locks them. */
function tablesOf(kinds: readonly AnyKind[]): string[] {
  return kinds.map(({ table }) => table).sort();
}

const SEND = `
  CREATE OR REPLACE FUNCTION ballast_sites.send() RETURNS trigger LANGUAGE plpgsql AS $$
  DECLARE place tid;
  BEGIN
    INSERT INTO ballast_sites.mailbox
      VALUES (TG_ARGV[0], coalesce(current_setting('ballast.skip', true), ''), TG_TABLE_NAME, NEW.realm, NEW.id, NEW.fields)
      RETURNING ctid INTO place;
    DELETE FROM ballast_sites.mailbox WHERE ctid = place;
    RETURN NULL;
  END $$ SET enable_seqscan = off`;

const RECEIVE = `
  CREATE OR REPLACE FUNCTION ballast_sites.receive() RETURNS trigger LANGUAGE plpgsql AS $$
  DECLARE latest bigint;
  BEGIN
    INSERT INTO ballast_sites.inbox (sender, kind, realm, id, fields)
      VALUES (NEW.sender, NEW.kind, NEW.realm, NEW.id, NEW.fields) RETURNING position INTO latest;
    IF latest % 1000 = 0 THEN
      IF latest - (SELECT min(position) FROM ballast_sites.inbox WHERE sender = NEW.sender) > ${MAX_INBOX} THEN
        DELETE FROM ballast_sites.inbox WHERE sender = NEW.sender;
        UPDATE ballast_sites.links SET copies_wanted = copies_wanted + 1 WHERE peer = NEW.sender;
      END IF;
    END IF;
    PERFORM pg_notify('${CHANNEL}', '${INBOX_TOPIC}');
    RETURN NULL;
  END $$`;

/** Making a trigger waits for the table's writers, so none of their commits goes unreplicated. */
function triggerOn(table: string, site: string): Statement {
  return ddl(`DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgname = '${TRIGGER}' AND tgrelid = '${table}'::regclass) THEN
      CREATE TRIGGER ${TRIGGER} AFTER INSERT OR UPDATE ON ${table} FOR EACH ROW EXECUTE FUNCTION ballast_sites.send('${site}');
    END IF; END $$`);
}

/** A publication whose table was dropped with its schema still exists but sends nothing, so it is made again. */
function publicationTo(peer: string): Statement {
  return ddl(`DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_publication_tables WHERE pubname = '${publicationFor(peer)}') THEN
      DROP PUBLICATION IF EXISTS ${publicationFor(peer)};
      CREATE PUBLICATION ${publicationFor(peer)} FOR TABLE ballast_sites.mailbox WHERE (skip <> '${peer}')
        WITH (publish = 'insert');
    END IF; END $$`);
}

/** Gives the database all that it needs to send to these peers, and to receive. What it has already stays. */
export function equip(site: string, peers: readonly string[], kinds: readonly AnyKind[]): Statement[] {
  return [
    YIELDING,
    ...TABLES.split(';').map(ddl),
    ddl(INDEX),
    ddl(SEND),
    ddl(RECEIVE),
    ddl(`DO $$ BEGIN
      IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgname = 'ballast_receive') THEN
        CREATE TRIGGER ballast_receive BEFORE INSERT ON ballast_sites.mailbox FOR EACH ROW EXECUTE FUNCTION ballast_sites.receive();
        ALTER TABLE ballast_sites.mailbox ENABLE REPLICA TRIGGER ballast_receive;
      END IF; END $$`),
    ...tablesOf(kinds).map((table) => triggerOn(table, site)),
    ...peers.map(publicationTo),
    { sql: sql`INSERT INTO ballast_sites.links (peer) SELECT unnest(${peers}::text[]) ON CONFLICT DO NOTHING` },
    { sql: sql`INSERT INTO ballast_sites.standing VALUES (1, ${INCARNATION}, ${DATABASE_NOW}) ON CONFLICT DO NOTHING` },
  ];
}

/** Tells every node who its peers are. */
export function recordPeers(site: string | null): Statement[] {
  const peers = site && sql`(SELECT string_agg(peer, ' ' ORDER BY peer) FROM ballast_sites.links)`;
  return [{ sql: sql`UPDATE installation SET site = ${site}, peers = ${peers}` }, installationChangeEvent()];
}

/** For a database whose last peer has gone. */
export function unequip(kinds: readonly AnyKind[]): Statement[] {
  return [
    ...tablesOf(kinds).map((table) => ({ sql: sql`DROP TRIGGER IF EXISTS ${name(TRIGGER)} ON ${name(table)}` })),
    ddl('DROP SCHEMA ballast_sites CASCADE'),
    ...recordPeers(null),
  ];
}
