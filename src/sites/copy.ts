/** Adding a site and repairing one are the same work: merge every record that a peer has. */
import type { Engine } from '../store/engines/engine.js';
import { name, sql } from '../store/engines/sql.js';
import { isFull, type PageQuery, postgresPageSql } from '../store/queries/page.js';
import { ELSEWHERE } from '../store/shards/fences.js';
import type { Store } from '../store/store.js';
import { PAGE_ROWS } from '../store/tables.js';
import type { Merger, ReplicatedRecord } from './merger.js';
import type { Peer } from './peer.js';

type Key = [realm: string, id: string];
type Copy = Omit<ReplicatedRecord, 'kind'>;

export interface Copied {
  compared: number;
  changed: number;
}

interface Summary {
  rows: number;
  bytes: number | null;
  digest: string | null;
  last: Key | null;
}

function pageAfter(table: string, [realm, id]: Key, now: number): PageQuery<Copy> {
  const select = sql<Copy>`SELECT realm, id, fields FROM ${name(table)}
    WHERE (realm, id) > (${realm}, ${id}) AND (expires_at IS NULL OR expires_at > ${now}) AND realm NOT IN (${ELSEWHERE})`;
  return { select, orderBy: sql`realm, id`, limit: PAGE_ROWS };
}

async function summarise(engine: Engine, page: PageQuery<Copy>): Promise<Summary> {
  const [summary] = await engine.read(sql<Summary>`
    SELECT count(*) AS rows, max(page_bytes) AS bytes, max(ARRAY[realm, id]) AS last,
           sha256(string_agg(sha256(convert_to(concat(realm, '/', id, '/', fields), 'UTF8')), '' ORDER BY realm, id))::text AS digest
    FROM (${postgresPageSql(page)}) page`);
  return summary as Summary;
}

/**
 * Compares the records page by page, and fetches a page only if its digest differs. What the peer writes meanwhile
 * comes through the subscription, which must exist before this begins.
 *
 * @param progress Called after each page. It stops the copy by throwing.
 */
export async function copyFrom(
  peer: Peer,
  { shard, merger, tables }: { shard: Store; merger: Merger; tables: string[] },
  progress: (table: string, copied: Copied) => Promise<void>,
): Promise<Copied> {
  const copied = { compared: 0, changed: 0 };
  for (const table of tables) {
    for (let after: Key | null = ['', '']; after !== null; ) {
      const page = pageAfter(table, after, shard.now);
      const [theirs, ours] = await Promise.all([summarise(peer.engine, page), summarise(shard.engine, page)]);
      if (theirs.last !== null && theirs.digest !== ours.digest) {
        const { items: rows, isLast } = await peer.engine.readPage(page);
        const received = rows.map((row) => ({ ...row, kind: table }));
        copied.changed += await merger.merge(peer.name, received);
        // The page may have gained rows since its digest was taken, and so end at an earlier key.
        const last = rows.at(-1);
        after = last && !isLast ? [last.realm, last.id] : null;
      } else {
        after = isFull(theirs.rows, theirs.bytes ?? 0, page.limit) ? theirs.last : null;
      }
      copied.compared += theirs.rows;
      await progress(table, copied);
    }
  }
  return copied;
}
