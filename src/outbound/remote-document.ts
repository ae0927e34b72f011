import { DAY, MINUTE, SECOND } from '../config/values.js';
import { CallFault } from './call-fault.js';
import type { Web } from './web.js';

const FRESH_FOR = 10 * MINUTE;
/** A key that its owner has withdrawn must not be trusted for ever because their server is down. */
const USABLE_FOR = DAY;
/**
 * The least time between two fetches. Anyone can send a message under an unknown key, and each would otherwise cause
 * one.
 */
const MIN_PAUSE = 5 * SECOND;

/**
 * Another server's keys or metadata. The copy serves for up to a day, so a slow or dead server holds up nobody
 * meanwhile.
 */
export class RemoteDocument<Content> {
  #held: { content: Content; at: number } | undefined;
  #latest: { result: Promise<Content>; at: number; isDone: boolean } | undefined;

  /** @param parse Throws if the text is unusable. Its message must not quote the text. */
  constructor(
    private readonly web: Web,
    private readonly url: string,
    private readonly parse: (text: string) => Content,
  ) {}

  /** Throws a `CallFault` only if there is no usable copy. */
  async get(): Promise<Content> {
    const age = Date.now() - (this.#held?.at ?? 0);
    if (!this.#held || age > USABLE_FOR) return this.#fetch();
    if (age > FRESH_FOR) this.#fetch().catch(() => {});
    return this.#held.content;
  }

  /** For when the copy lacks something, such as a key that has just been rolled over. */
  refresh(): Promise<Content> {
    return this.#fetch().catch(() => this.get());
  }

  #fetch(): Promise<Content> {
    if (this.#latest && (!this.#latest.isDone || Date.now() - this.#latest.at < MIN_PAUSE)) return this.#latest.result;
    const result = this.#read().finally(() => {
      latest.isDone = true;
    });
    const latest = { result, at: Date.now(), isDone: false };
    this.#latest = latest;
    return result;
  }

  async #read(): Promise<Content> {
    const { status, text } = await this.web.ask(this.url, { method: 'GET', headers: {} });
    if (status !== 200) throw new CallFault('bad_reply', `the status is ${status}, not 200`);
    try {
      this.#held = { content: this.parse(text), at: Date.now() };
    } catch (error) {
      throw new CallFault('bad_reply', (error as Error).message);
    }
    return this.#held.content;
  }
}
