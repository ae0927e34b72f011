import { schemeText } from '../../../crypto/password-hash.js';
import type { Entry } from '../../notices.js';
import type { Spool } from '../../spool.js';
import { hashOf, type PlannedUser } from './planned-user.js';

/** A user, and what the report says of them if they are written. */
export interface Enrolled {
  user: PlannedUser;
  notes: Entry[];
}

const NAMES_PER_PAGE = 500;

/** A realm's planned users, on disk. It answers the questions that concern more than one of them. */
export class Roster {
  size = 0;
  readonly #spool: Spool;
  readonly #owner: number;

  constructor(spool: Spool) {
    this.#spool = spool;
    this.#owner = spool.newOwner();
  }

  /** Whether an earlier user has this one's id, username or entry in a directory. */
  repeats({ id, fields }: PlannedUser): boolean {
    const { username, delegated } = fields;
    return (
      this.has(id) ||
      this.#finds('users', 'username', username) ||
      (delegated !== undefined && this.#finds('users', 'subject', delegated.subject))
    );
  }

  add(enrolled: Enrolled): void {
    const { id, fields } = enrolled.user;
    const [address, hash] = [fields.email?.address, hashOf(enrolled.user)];
    const keys = [id, fields.username, address ?? null, fields.delegated?.subject ?? null];
    const row = [...keys, hash ? schemeText(hash.scheme) : null, JSON.stringify(enrolled)];
    this.#spool.run('INSERT INTO users VALUES (?, ?, ?, ?, ?, ?, ?)', this.#owner, ...row);
    for (const name of new Set([fields.username, address ?? fields.username])) {
      const count = 'INSERT INTO names VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET holders = holders + 1';
      this.#spool.run(count, this.#owner, name);
    }
    this.size++;
  }

  /** In the export's order, as many at a time as one transaction takes. */
  *batches(): Generator<Enrolled[]> {
    for (const page of this.#spool.pages('users WHERE owner = ?', this.#owner)) {
      yield page.map(({ text }): Enrolled => JSON.parse(text));
    }
  }

  has(id: string): boolean {
    return this.#finds('users', 'id', id);
  }

  /** Whether the export gives this user the name, as a username or an address. */
  holds(id: string, name: string): boolean {
    const query = 'SELECT 1 FROM users WHERE owner = ? AND id = ? AND ? IN (username, email)';
    return this.#spool.all(query, this.#owner, id, name).length > 0;
  }

  holderCount(name: string): number {
    const query = 'SELECT holders FROM names WHERE owner = ? AND name = ?';
    return this.#spool.all<{ holders: number }>(query, this.#owner, name)[0]?.holders ?? 0;
  }

  /** The names that several users hold, but no more than `most`, a page at a time. */
  *sharedNames(most: number): Generator<string[]> {
    const query = `SELECT name FROM names WHERE owner = ? AND name > ? AND holders BETWEEN 2 AND ?
      ORDER BY name LIMIT ${NAMES_PER_PAGE}`;
    let page: string[] = [];
    do {
      page = this.#spool.all<{ name: string }>(query, this.#owner, page.at(-1) ?? '', most).map(({ name }) => name);
      if (page.length > 0) yield page;
    } while (page.length === NAMES_PER_PAGE);
  }

  /** Those with the most users come first. */
  commonestSchemes(limit: number): string[] {
    const query = `SELECT scheme FROM users WHERE owner = ? AND scheme IS NOT NULL
      GROUP BY scheme ORDER BY count(*) DESC, min(rowid) LIMIT ?`;
    return this.#spool.all<{ scheme: string }>(query, this.#owner, limit).map(({ scheme }) => scheme);
  }

  /** A dry run leaves nothing in the database, so only this tells its next batch that a passkey has an owner. */
  claimFactor(id: string): void {
    this.#spool.run('INSERT OR IGNORE INTO factors VALUES (?, ?)', this.#owner, id);
  }

  isFactorClaimed(id: string): boolean {
    return this.#finds('factors', 'id', id);
  }

  #finds(table: string, column: string, value: string): boolean {
    return this.#spool.all(`SELECT 1 FROM ${table} WHERE owner = ? AND ${column} = ?`, this.#owner, value).length > 0;
  }
}
