import { CATALOGUE, type Entry, isSettledBy, type Level, NOTICE_CODES, type NoticeCode, setAside } from './notices.js';
import type { Spool } from './spool.js';

/** Stands for an entry that names nobody. */
const NO_ITEM = '';

export interface Notice {
  code: NoticeCode;
  level: Level;
  message: string;
  advice: string;
  count: number;
  /** The users, clients or settings that it concerns. They are read from the spool, so it must still be open. */
  items: Iterable<string>;
  /** For a blocker that can be accepted: what to list under its code in `keycloakAccepted`, for each item. */
  accept?: Iterable<string> | undefined;
}

/** What has become of a blocker. */
export type Verdict = 'holds' | 'settled' | 'accepted' | 'dormant';

/** How an operator names an entry. It comes from the export and goes to a terminal. */
export function labelOf({ subject, detail }: Pick<Entry, 'subject' | 'detail'>): string {
  return (detail ? `${subject} (${detail})` : (subject ?? NO_ITEM)).replace(/[\p{Cc}\p{Cs}]/gu, '?');
}

/** All of a realm's notices, on disk, since one may name every user. */
export class NoticeLog {
  readonly #spool: Spool;
  readonly #owner: number;

  constructor(spool: Spool) {
    this.#spool = spool;
    this.#owner = spool.newOwner();
  }

  add(entries: Entry[]): void {
    for (const entry of entries) {
      const { code, subject, detail, line } = entry;
      const text = labelOf({ subject, detail: line ? `${detail}; to write: ${line}` : detail });
      const row = [this.#owner, code, text, JSON.stringify(entry)];
      this.#spool.run('INSERT OR IGNORE INTO notices VALUES (?, ?, ?, ?)', ...row);
    }
  }

  /** Keeps under this code only the entries that hold. */
  review(code: NoticeCode, judge: (entry: Entry) => Verdict): void {
    for (const { rowid, entry } of this.#rowsOf(code)) {
      const parsed: Entry = JSON.parse(entry);
      const verdict = judge(parsed);
      if (verdict === 'holds') continue;
      this.#spool.run('DELETE FROM notices WHERE rowid = ?', rowid);
      if (verdict !== 'settled') this.add([setAside(verdict, parsed)]);
    }
  }

  /** One notice for each cause. */
  list(): Notice[] {
    const query = 'SELECT code, sum(text != ?) AS count FROM notices WHERE owner = ? GROUP BY code';
    const rows = this.#spool.all<{ code: NoticeCode; count: number }>(query, NO_ITEM, this.#owner);
    return NOTICE_CODES.flatMap((code) => {
      const count = rows.find((row) => row.code === code)?.count;
      if (count === undefined) return [];
      const [level, message, advice] = CATALOGUE[code];
      const items = { [Symbol.iterator]: () => this.#itemsOf(code) };
      const accept = isSettledBy('accept', code) ? { [Symbol.iterator]: () => this.#labelsOf(code) } : undefined;
      return { code, level, message, advice, count, items, accept };
    });
  }

  *#rowsOf(code: NoticeCode): Generator<Row> {
    for (const page of this.#spool.pages<Row>('notices WHERE owner = ? AND code = ?', this.#owner, code)) yield* page;
  }

  *#itemsOf(code: NoticeCode): Generator<string> {
    for (const { text } of this.#rowsOf(code)) if (text !== NO_ITEM) yield text;
  }

  *#labelsOf(code: NoticeCode): Generator<string> {
    for (const { entry } of this.#rowsOf(code)) yield labelOf(JSON.parse(entry));
  }
}

interface Row {
  rowid: number;
  text: string;
  /** The `Entry`, as JSON. */
  entry: string;
}
