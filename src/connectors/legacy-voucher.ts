import type { Legacy } from '../config/legacy.js';
import { digest, randomToken } from '../crypto/secret.js';
import type { Attempt, Destination } from '../outbound/destination.js';
import { HttpTarget } from '../outbound/http-target.js';
import type { Outbound } from '../outbound/outbound.js';
import { badReply, parseJsonObject, REJECTED, toIdentity, type Verdict } from './connector.js';

/** Asks a realm's old system whose session a cookie or header is. */
export class LegacyVoucher {
  readonly #destination: Destination<HttpTarget>;

  constructor(
    private readonly outbound: Outbound,
    realm: string,
    private readonly settings: Legacy,
  ) {
    const targets = new Map(settings.url.map((url) => [url, new HttpTarget(url, settings)]));
    this.#destination = outbound.destination({ realm, purpose: 'legacy' }, targets, settings);
  }

  /** Throws a `CallFault` if the old system says neither yes nor no. */
  vouch(value: string): Promise<Verdict> {
    return this.#destination.call(this.#destination.callDeadline(undefined, digest(value)), this.#ask(value));
  }

  probe(): ReturnType<Destination['probe']> {
    return this.#destination.probe(async (target, call) => {
      const verdict = await this.#ask(randomToken())(target, call);
      if (verdict.outcome === 'accepted') throw badReply('it vouched for a made-up session');
      return verdict;
    });
  }

  close(): void {
    this.outbound.forget(this.#destination);
    for (const { target } of this.#destination.endpoints) target.close();
  }

  #ask(value: string): Attempt<HttpTarget, Verdict> {
    const { cookie, header = '' } = this.settings;
    const session: Record<string, string> =
      cookie === undefined ? { [header.toLowerCase()]: value } : { cookie: `${cookie}=${value}` };
    return async (target, call) => {
      const { status, text } = await target.ask(
        { method: 'GET', headers: { accept: 'application/json', ...session } },
        call,
      );
      if (status === 401 || status === 403) return REJECTED;
      if (status !== 200) throw badReply(`the status is ${status}, not 200, 401 or 403`);
      const said = parseJsonObject(text);
      if (said.authenticated === false) return REJECTED;
      return { outcome: 'accepted', identity: toIdentity({ ...said, username: said.username ?? said.email }) };
    };
  }
}
