/** One direction of a link: a replication slot in the peer's database, and a subscription to it in ours. */
import { randomBytes } from 'node:crypto';
import type { Engine, Statement } from '../store/engines/engine.js';
import type { LibpqUrl } from '../store/engines/postgres-tls.js';
import { type Sql, sql } from '../store/engines/sql.js';
import { INCARNATION } from '../store/installation.js';
import { explain, Failure } from '../telemetry/errors.js';
import { ddl, inName, publicationFor, TRIGGER } from './schema.js';

const SLOT_BYTES = 6;

/** What a peer's catalogue says. It can be read whether or not Ballast has ever run there. */
export interface Offer {
  incarnation: string;
  /** Whether the peer has joined, with this site among its own peers. */
  isPublished: boolean;
  /** The tables whose changes the peer replicates. */
  tables: string[];
  /** This site's slots at the peer, except any that has lost changes. */
  slots: string[];
}

function subscriptionTo(sender: string): string {
  return `ballast_from_${inName(sender)}`;
}

/** The slots in this database from which that site reads. */
export function slotsOf(receiver: string | Sql): Sql {
  return sql`pg_replication_slots WHERE database = current_database()
    AND slot_name ~ concat('^ballast_', replace(${receiver}, '-', '_'), ${`_[0-9a-f]{${2 * SLOT_BYTES}}$`}::text)`;
}

export async function readOffer(peer: Engine, site: string): Promise<Offer> {
  const [offer] = await peer.read(sql<Offer>`
    SELECT ${INCARNATION} AS incarnation,
           EXISTS (SELECT FROM pg_publication_tables WHERE pubname = ${publicationFor(site)}) AS "isPublished",
           ARRAY(SELECT relname::text FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
                 WHERE tgname = ${TRIGGER} ORDER BY relname) AS tables,
           ARRAY(SELECT slot_name::text FROM ${slotsOf(site)} AND wal_status IS DISTINCT FROM 'lost') AS slots`);
  return offer as Offer;
}

/**
 * Ends each slot's reader and drops the slot. The reader reconnects within milliseconds, so the loop runs in the
 * server, which is quick enough to catch the gap.
 */
export async function dropSlots(sender: Engine, receiver: string): Promise<void> {
  const slots = sql`SELECT coalesce(array_agg(slot_name), '{}') FROM ${slotsOf(receiver)}`;
  await sender.commit([
    { sql: sql`SELECT set_config('ballast.slots', (${slots})::text, true)` },
    ddl(`DO $$ DECLARE slot record; BEGIN LOOP
      SELECT * INTO slot FROM pg_replication_slots WHERE slot_name = ANY (current_setting('ballast.slots')::name[]);
      EXIT WHEN NOT FOUND;
      BEGIN
        PERFORM pg_drop_replication_slot(slot.slot_name);
      EXCEPTION WHEN object_in_use OR undefined_object THEN
        PERFORM pg_terminate_backend(slot.active_pid), pg_sleep(0.002);
      END;
    END LOOP; END $$`),
  ]);
}

/** Each slot gets a name that is never used again. So if a slot of that name still exists, it has missed nothing. */
export async function createSlot(sender: Engine, receiver: string): Promise<string> {
  const slot = `ballast_${inName(receiver)}_${randomBytes(SLOT_BYTES).toString('hex')}`;
  await sender.read(sql`SELECT pg_create_logical_replication_slot(${slot}, 'pgoutput')`);
  return slot;
}

export function subscriptionsTo(sender: string): Sql {
  return sql`pg_subscription WHERE subname = ${subscriptionTo(sender)}
    AND subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())`;
}

/** Detaches the subscription from its slot first, so that dropping it works while the peer is unreachable. */
export function unsubscribe(sender: string): Statement {
  const subscription = subscriptionTo(sender);
  return ddl(`DO $$ BEGIN
    ALTER SUBSCRIPTION ${subscription} DISABLE;
    ALTER SUBSCRIPTION ${subscription} SET (slot_name = NONE);
    DROP SUBSCRIPTION ${subscription};
  EXCEPTION WHEN undefined_object THEN NULL; END $$`);
}

/**
 * The URL goes as a parameter, and an error is raised anew without its statement. So the password reaches no log.
 * Streaming is PostgreSQL 18's default, and would let several workers fill the inbox out of order.
 */
export function subscribe(site: string, sender: string, url: string, slot: string): Statement[] {
  return [
    {
      sql: sql`SELECT set_config('ballast.peer', ${url}, true), set_config('statement_timeout', '20s', true)`,
    },
    ddl(`DO $$ BEGIN
      EXECUTE format('CREATE SUBSCRIPTION ${subscriptionTo(sender)} CONNECTION %L PUBLICATION ${publicationFor(site)}
        WITH (copy_data = false, create_slot = false, streaming = off, slot_name = ${slot})', current_setting('ballast.peer'));
    EXCEPTION WHEN query_canceled OR OTHERS THEN RAISE EXCEPTION '%', SQLERRM; END $$`),
  ];
}

/** Tries the next URL only if the database's host lacks the CA file, never because a certificate was refused. */
export async function withFirstUsable(urls: LibpqUrl[], subscribeAt: (url: string) => Promise<void>): Promise<void> {
  for (const [index, { url, authorities }] of urls.entries()) {
    try {
      return await subscribeAt(url);
    } catch (cause) {
      if (authorities === undefined) throw cause;
      // PostgreSQL's messages may be in any language, so only the file's name can be looked for.
      const reason = explain(cause);
      if (reason.includes(authorities) && index < urls.length - 1) continue;
      if (!reason.includes('SSL') && !reason.includes(authorities)) throw cause;
      const message = `This site's PostgreSQL cannot verify the other's certificate. If its authority is a private one, put that on the database's host, as the URL's sslrootcert or as ~/.postgresql/root.crt.`;
      throw new Failure('unavailable', 'site_unverified', message, { cause });
    }
  }
}
