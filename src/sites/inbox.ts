import type { Engine } from '../store/engines/engine.js';
import { sql } from '../store/engines/sql.js';
import type { Merger, ReplicatedRecord } from './merger.js';

const MAX_ROWS = 500;
const MAX_BYTES = 4 * 1024 * 1024;

type Letter = ReplicatedRecord & { sender: string; position: number; commit: string; bytes: number };

function isFull(letters: Letter[]): boolean {
  return letters.length === MAX_ROWS || (letters.at(-1) as Letter).bytes >= MAX_BYTES;
}

/** A batch ends with one of the sender's commits, so that none is seen in part. Only one that fills it is split. */
function wholeCommits(letters: Letter[]): Letter[] {
  const last = letters.at(-1) as Letter;
  const whole = isFull(letters) ? letters.filter(({ commit }) => commit !== last.commit) : letters;
  return whole.length > 0 ? whole : letters;
}

/** Merges the next batch from each peer, and tells whether more may be waiting. What arrives later wakes the caller anew. */
export async function mergeInbox(engine: Engine, merger: Merger): Promise<boolean> {
  const waiting = await engine.read(
    sql<Letter>`
    SELECT letter.* FROM ballast_sites.links, LATERAL (
      SELECT *, sum(octet_length(fields)) OVER (ORDER BY position) AS bytes FROM ballast_sites.inbox
      WHERE sender = peer ORDER BY position LIMIT ${MAX_ROWS}
    ) letter WHERE bytes - octet_length(fields) < ${MAX_BYTES} ORDER BY position`,
    { byIndex: true },
  );
  let hasMore = false;
  for (const sender of new Set(waiting.map((letter) => letter.sender))) {
    const batch = waiting.filter((letter) => letter.sender === sender);
    hasMore ||= isFull(batch);
    const letters = wholeCommits(batch);
    await merger.merge(sender, letters);
    const [from, to] = [letters[0]?.position, letters.at(-1)?.position];
    // One worker fills a sender's rows, in order, so none can appear inside this range.
    const done = sql`DELETE FROM ballast_sites.inbox WHERE sender = ${sender} AND position BETWEEN ${from} AND ${to}`;
    await engine.read(done, { byIndex: true });
  }
  return hasMore;
}
