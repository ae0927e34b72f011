import type { HttpDelegate } from '../config/delegate.js';
import { randomToken } from '../crypto/secret.js';
import type { Guard } from '../outbound/address-guard.js';
import type { Attempt, CallOrigin } from '../outbound/destination.js';
import { HttpTarget } from '../outbound/http-target.js';
import type { Outbound } from '../outbound/outbound.js';
import { badReply, type Connector, REJECTED, type Verdict } from './connector.js';
import { FORMATS } from './http-formats.js';

export function httpConnector(outbound: Outbound, caller: CallOrigin, settings: HttpDelegate, guard: Guard): Connector {
  const targets = new Map(settings.endpoints.map((url) => [url, new HttpTarget(url, { ...settings, guard })]));
  const destination = outbound.destination(caller, targets, settings);
  const format = FORMATS[settings.format];

  function check(username: string, password: string, sourceIp: string): Attempt<HttpTarget, Verdict> {
    const question = { username, password, realm: caller.realm, sourceIp };
    return (target, call) => format.check(question, (request) => target.ask(request, call));
  }

  return {
    destination,

    // The server is asked about the account's own username, not the name that was typed. So a user's email address
    // leads to their one account, and a server that tells `Ada` from `ada` cannot sign one in as the other.
    identify: async (name, knownAs, callDeadline) => ({
      async verify(password, sourceIp) {
        const username = knownAs ?? name;
        if (!format.canCarry(username, password)) return REJECTED;
        return destination.call(callDeadline, check(username, password, sourceIp));
      },
    }),

    probe: () =>
      destination.probe(async (target, call) => {
        const verdict = await check(`ballast-check-${Date.now()}`, randomToken(), '127.0.0.1')(target, call);
        if (verdict.outcome === 'accepted') throw badReply('it accepted a made-up user');
        return verdict;
      }),

    close() {
      outbound.forget(destination);
      for (const target of targets.values()) target.close();
    },
  };
}
