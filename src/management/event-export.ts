/** Streams a realm's events, a page at a time and only as fast as the caller reads. */
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Options, stringify } from 'csv-stringify/sync';
import type { FastifyReply } from 'fastify';
import { type EventFilter, searchEvents } from '../realms/audit/event-search.js';
import { type ShownEvent, showEvent } from '../realms/audit/events.js';
import type { RealmStore } from '../store/realm-store.js';

const PAGE_SIZE = 500;

const COLUMNS = [
  ...['id', 'at', 'realm', 'type', 'actor.type', 'actor.id', 'actor.name', 'ip', 'userAgent', 'requestId'],
  ...['userId', 'username', 'clientId', 'sessionId', 'name', 'protocol', 'methods', 'provider', 'reason'],
  ...['changes', 'count', 'site', 'record', 'field', 'uid'],
];

/**
 * A spreadsheet that parts cells at semicolons or tabs does not see our quotes, so for it a cell may begin inside a
 * value. Some take the full-width signs for the plain ones.
 */
const FORMULA_START = /((?:^|[;\t\r\n])(?:[^\S\t\r\n]|")*)([=+\-@＝＋－＠])/g;

function defuse(text: string): string {
  return text.replace(FORMULA_START, "$1'$2");
}

const CSV: Options = {
  columns: COLUMNS,
  quoted: true,
  record_delimiter: 'windows',
  cast: { string: defuse, object: (value) => defuse(JSON.stringify(value)) },
};

interface Format {
  type: string;
  write(events: ShownEvent[], isFirst: boolean): string;
}

export const EXPORT_FORMATS = {
  csv: {
    type: 'text/csv',
    write: (events, header) => stringify(events, { ...CSV, header }),
  },
  jsonl: {
    type: 'application/x-ndjson',
    write: (events) => events.map((event) => `${JSON.stringify(event)}\n`).join(''),
  },
} satisfies Record<string, Format>;

/** A fault halfway breaks the connection, so that no part can pass for the whole. */
export async function sendEvents(
  reply: FastifyReply,
  store: RealmStore,
  filter: EventFilter,
  format: keyof typeof EXPORT_FORMATS,
): Promise<void> {
  const { type, write }: Format = EXPORT_FORMATS[format];
  const readPage = async (cursor?: string): Promise<{ text: string; next: string | undefined }> => {
    const { events, next } = await searchEvents(store, filter, { cursor, limit: PAGE_SIZE });
    const shown = events.map((record) => showEvent(store.realm, record));
    return { text: write(shown, cursor === undefined), next };
  };
  // Before any header is set, so that an outage is still a problem document.
  let page = await readPage();
  async function* texts(): AsyncGenerator<string> {
    yield page.text;
    while (page.next !== undefined && !reply.raw.destroyed) {
      // SQLite answers at once, so other requests would wait for the whole search.
      await nextTurn();
      page = await readPage(page.next);
      yield page.text;
    }
  }
  reply
    .type(`${type}; charset=utf-8`)
    .header('content-disposition', `attachment; filename="events.${format}"`)
    .send(Readable.from(texts(), { highWaterMark: 1 }));
}
