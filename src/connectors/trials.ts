/** Tests a realm's servers on separate connections, so that no cached copy answers and no breaker is affected. */

import { Registry } from 'prom-client';
import type { Delegate } from '../config/delegate.js';
import type { IdentityProvider } from '../config/identity-provider.js';
import type { Legacy } from '../config/legacy.js';
import type { Guard } from '../outbound/address-guard.js';
import { CallFault, type FaultCode, faultOf } from '../outbound/call-fault.js';
import { Outbound } from '../outbound/outbound.js';
import { Web } from '../outbound/web.js';
import type { Realm } from '../realms/realm.js';
import type { Connector } from './connector.js';
import { createConnector } from './connectors.js';
import { LegacyVoucher } from './legacy-voucher.js';
import { openProvider } from './providers/providers.js';

/** Far more than one trial needs. */
const OPEN_FILES = 4096;
const STAGES: Partial<Record<FaultCode, string>> = { dns: 'DNS', tls: 'TLS', bad_reply: 'format' };

export interface Finding {
  endpoint: string;
  ok: boolean;
  /** Where it went wrong: DNS, blocked, connect, TLS, bind, format, timeout or reset. */
  stage?: string | undefined;
  message?: string | undefined;
}

export function findingOf(endpoint: string, fault: CallFault | undefined): Finding {
  return { endpoint, ok: !fault, stage: fault && (STAGES[fault.code] ?? fault.code), message: fault?.message };
}

function ownOutbound(): Outbound {
  return new Outbound(OPEN_FILES, new Registry());
}

async function tryEndpoints(server: Pick<Connector, 'probe' | 'close'>): Promise<Finding[]> {
  const tried = await server.probe().finally(() => server.close());
  return tried.map(({ endpoint, fault }) => findingOf(endpoint, fault));
}

export function tryDelegate(realm: string, delegate: Delegate, guard: Guard): Promise<Finding[]> {
  return tryEndpoints(createConnector(ownOutbound(), realm, delegate, guard));
}

export function tryLegacy(realm: string, legacy: Legacy): Promise<Finding[]> {
  return tryEndpoints(new LegacyVoucher(ownOutbound(), realm, legacy));
}

/** @param loaded The realm, if the database is at hand. A provider may need its keys. */
export async function tryProvider(
  realm: string,
  alias: string,
  settings: IdentityProvider,
  guard: Guard,
  loaded?: Realm,
): Promise<Finding[]> {
  const { provider, close } = openProvider(ownOutbound(), realm, alias, settings, guard);
  const fault = await provider
    .probe(loaded)
    .then(() => undefined, faultOf)
    .finally(close);
  return [findingOf(`identityProviders.${alias}`, fault)];
}

/** Fetches the metadata of a provider that the realm does not have yet. Throws a `CallFault`. */
export async function fetchMetadata(realm: string, url: string, guard: Guard): Promise<string> {
  const web = new Web(ownOutbound(), { realm, purpose: 'metadata' }, { guard });
  const { status, text } = await web.ask(url, { method: 'GET', headers: {} }).finally(() => web.close());
  if (status !== 200) throw new CallFault('bad_reply', `the status is ${status}, not 200`);
  return text;
}
