import type { ServerResponse } from 'node:http';
import type { FeedMessage, LinkRequest } from '../link/contract.js';
import type { ListedRealm } from '../store/queries/across-realms.js';
import type { Store } from '../store/store.js';

/** A gateway that falls this far behind is dropped. It comes back for a new snapshot. */
const MAX_BACKLOG_BYTES = 16 * 1024 * 1024;

/** Where a realm's snapshot is taken from. Only the latest source of a realm may finish its snapshot. */
export interface Source {
  /** Missing for a realm that does not exist. */
  shard: Store | undefined;
  /** Change events from the shard may have been missed since. */
  isStale: boolean;
}

/** One gateway's connection to the feed, and what it has been told. */
export class Subscriber {
  /** The realms that it has been sent, or is being sent. */
  readonly realms = new Map<string, Source>();
  /** The shards of which it gets no change events. */
  readonly unavailable = new Set<Store>();
  /** The shards whose snapshots are under way. */
  readonly underWay = new Map<Store, Source>();
  readonly #named: ReadonlySet<string>;

  constructor(
    readonly response: ServerResponse,
    readonly wanted: LinkRequest<'feed'>,
  ) {
    this.#named = new Set(wanted.realms);
  }

  static send(subscribers: Iterable<Subscriber>, ...messages: FeedMessage[]): void {
    const lines = messages.map((message) => `${JSON.stringify(message)}\n`).join('');
    // JSON leaves these two as they are, and a reader of lines may end a line at them.
    const text = lines.replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029');
    for (const { response } of subscribers) {
      if (response.writableLength > MAX_BACKLOG_BYTES) response.destroy();
      else response.write(text);
    }
  }

  /** Whether a snapshot should wait, and leave the rest of the backlog to change events. */
  get isBehind(): boolean {
    return this.response.writableLength > MAX_BACKLOG_BYTES / 4;
  }

  send(...messages: FeedMessage[]): void {
    Subscriber.send([this], ...messages);
  }

  wants({ name, template }: ListedRealm): boolean {
    return this.#named.has(name) || (template !== null && this.wanted.templates.includes(template));
  }

  /** The realm's source, unless that is stale. */
  sourceOf(realm: string): Source | undefined {
    const source = this.realms.get(realm);
    return source?.isStale ? undefined : source;
  }

  /** From now on it hears the realms' change events, so no change can fall between that and a snapshot that is read next. */
  begin(realms: string[], shard: Store | undefined): Source {
    const source = { shard, isStale: false };
    for (const realm of realms) this.realms.set(realm, source);
    this.send(...realms.map((realm) => ({ type: 'begin', realm, shard: shard?.name }) as const));
    return source;
  }

  /** Gives up whatever is being sent from the shard. */
  distrust(shard: Store): void {
    for (const source of [...this.realms.values(), this.underWay.get(shard)]) {
      if (source?.shard === shard) source.isStale = true;
    }
    this.underWay.delete(shard);
    this.send({ type: 'stale', shard: shard.name });
  }

  drained(): Promise<void> {
    const { response } = this;
    return new Promise((resolve) => {
      if (!response.writableNeedDrain) return resolve();
      const done = (): void => {
        response.off('drain', done).off('close', done);
        resolve();
      };
      response.on('drain', done).on('close', done);
    });
  }
}
