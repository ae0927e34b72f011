import type { Engine } from '../store/engines/engine.js';
import { sql } from '../store/engines/sql.js';
import type { Merger, ReplicatedRecord } from './merger.js';

const MAX_ROWS = 500;
const MAX_BYTES = 4 * 1024 * 1024;

type InboxRow = ReplicatedRecord & { sender: string; position: number; commit: string; bytes: number };

function isFull(rows: InboxRow[]): boolean {
  return rows.length === MAX_ROWS || (rows.at(-1) as InboxRow).bytes >= MAX_BYTES;
}

/**
 * Cuts a batch at the end of one of the sender's commits, so that no commit is seen in part. Only a commit that fills a
 * whole batch is split.
 */
function wholeCommits(rows: InboxRow[]): InboxRow[] {
  const last = rows.at(-1) as InboxRow;
  const whole = isFull(rows) ? rows.filter(({ commit }) => commit !== last.commit) : rows;
  return whole.length > 0 ? whole : rows;
}

/**
 * Merges the next batch from each peer, and tells whether more may be waiting. A later arrival wakes the caller again.
 */
export async function mergeInbox(engine: Engine, merger: Merger): Promise<boolean> {
  const waiting = await engine.read(
    sql<InboxRow>`
    SELECT entry.* FROM ballast_sites.links, LATERAL (
      SELECT *, sum(octet_length(fields)) OVER (ORDER BY position) AS bytes FROM ballast_sites.inbox
      WHERE sender = peer ORDER BY position LIMIT ${MAX_ROWS}
    ) entry WHERE bytes - octet_length(fields) < ${MAX_BYTES} ORDER BY position`,
    { byIndex: true },
  );
  let hasMore = false;
  for (const sender of new Set(waiting.map((entry) => entry.sender))) {
    const batch = waiting.filter((entry) => entry.sender === sender);
    hasMore ||= isFull(batch);
    const rows = wholeCommits(batch);
    await merger.merge(sender, rows);
    const [from, to] = [rows[0]?.position, rows.at(-1)?.position];
    // One worker fills a sender's rows, in order, so none can appear inside this range.
    const done = sql`DELETE FROM ballast_sites.inbox WHERE sender = ${sender} AND position BETWEEN ${from} AND ${to}`;
    await engine.read(done, { byIndex: true });
  }
  return hasMore;
}
