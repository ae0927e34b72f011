import type { Route } from '../../config/route.js';
import { isCrossOrigin } from '../../http/cross-site.js';
import type { Account } from '../../link/contract.js';
import { rolesOf } from '../proxy/identity-headers.js';
import { originOf } from '../request/arrival.js';
import type { Exchange, Step } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import type { Accounts } from '../state/accounts.js';

/** Guards against CSRF: a browser adds the cookie even to a write or a WebSocket that another site made it start. */
export function refuseCrossSite(exchange: Exchange): void {
  if (exchange.credential?.via !== 'cookie' || (exchange.isRead && !exchange.isWebSocket)) return;
  // A replayed form was checked when it was parked.
  if (exchange.isFromTrustedPage || exchange.body?.replayedType !== undefined) return;
  if (isCrossOrigin(exchange.request.headers, originOf(exchange.arrival))) throw new Refusal('cross_site');
}

export function needsAccount({ roles, account, headers }: Route): boolean {
  return (
    roles !== undefined ||
    account.length > 0 ||
    Object.values(headers).some((field) => field !== 'id' && field !== 'realm')
  );
}

export function loadAccount(accounts: Accounts): Step {
  return (exchange) => {
    const { realm, credential } = exchange;
    if (!realm || !credential) return undefined;
    const use = (account: Account | null): void => {
      if (!account) throw new Refusal('revoked_token');
      exchange.account = account;
    };
    const account = accounts.get(realm.name, credential.claims.sub);
    return account instanceof Promise ? account.then(use) : use(account);
  };
}

/**
 * Checks the user's roles, or else the consumer's. A valet key needs no role, since the route names who may issue one.
 */
export function checkCaller({ route, credential, account, proof }: Exchange): void {
  if (proof?.valet) return;
  const held = credential && account ? rolesOf(credential, account, route) : (proof?.consumer.roles ?? []);
  if (!route.roles?.some((role) => held.includes(role))) throw new Refusal('missing_role');
}
