/**
 * What a realm's admin may do to the addresses that Ballast calls. An operator's address stays trusted for as long as
 * it leads to the same place. Any other is guarded, and a save that the guard would break is refused.
 */

import { isDeepStrictEqual } from 'node:util';
import type { Webhook } from '../config/audit.js';
import type { Delegate } from '../config/delegate.js';
import type { IdentityProvider } from '../config/identity-provider.js';
import { layoutOf } from '../config/ldap.js';
import { callSettings } from '../config/outbound.js';
import type { StatedClientSettings } from '../config/realm.js';
import type { ClientSettings } from '../config/resources/client.js';
import { SECOND } from '../config/values.js';
import { guardOf, judgeHost } from '../outbound/address-guard.js';
import { within } from '../queues/deadline.js';
import type { Realm } from '../realms/realm.js';
import type { Edits } from '../realms/resources/open-resource.js';
import { BadFields } from '../telemetry/errors.js';
import { requireOperator } from './callers.js';
import type { ApiCaller } from './route.js';

/** For all the names of one save. */
const DNS_DEADLINE = 3 * SECOND;
/** A provider's addresses that only the browser opens. Any other counts as one that Ballast calls. */
const BROWSER_URLS = ['authorizationUrl', 'ssoUrl'];

export type Server = Delegate | IdentityProvider | Webhook;

/** Where an item's calls go. Both lists pair a field with its value. */
interface Destination {
  /** The addresses that must be reachable for the item to work. */
  urls: [string, string][];
  /** The other settings that decide what a call reaches, such as a header that picks a tenant on a shared server. */
  selectors: [string, unknown][];
}

function serverDestination(server: Server): Destination {
  if (!('endpoints' in server)) {
    const isCalled = (key: string): boolean =>
      /^(url|issuer|authority|.*Url)$/.test(key) && !BROWSER_URLS.includes(key);
    const { type, tenant } = server as { type?: string; tenant?: string };
    const urls = Object.entries<unknown>(server).filter(([key, value]) => isCalled(key) && typeof value === 'string');
    return { urls: urls as [string, string][], selectors: Object.entries({ type, tenant }) };
  }
  const urls = server.endpoints.map((url): [string, string] => ['endpoints', url]);
  if (server.type === 'http') {
    // Whoever knows another credential for the server may use it.
    const headers = Object.entries(server.headers).filter(([name]) => name.toLowerCase() !== 'authorization');
    const { type, format } = server;
    return { urls, selectors: Object.entries({ type, format, headers: Object.fromEntries(headers) }) };
  }
  const { type, bindDn, bindTemplate, scope } = server;
  // In a shared directory, a filter may be all that parts two tenants. One that is left out follows `vendor`.
  const { baseDn, userFilter, groups, roles } = layoutOf(server);
  const selectors: Destination['selectors'] = Object.entries({ type, baseDn, bindDn, bindTemplate, userFilter });
  // `one` reaches only a part of what `sub` does.
  if (scope !== 'one') selectors.push(['scope', 'sub']);
  if (groups) selectors.push(['groups.baseDn', groups.baseDn], ['groups.filter', groups.filter]);
  for (const search of roles) selectors.push(['roles', [search.baseDn, search.filter]]);
  return { urls, selectors };
}

function clientDestination({ jwksUrl, backchannelLogoutUrl, saml }: StatedClientSettings): Destination {
  const { metadataUrl, metadata, entityId, logoutUrl, logoutBinding = 'redirect' } = saml ?? {};
  // A logout goes through the browser where it can, so only SOAP depends on Ballast's own call.
  const soapUrl = logoutBinding === 'soap' ? logoutUrl : undefined;
  const urls = { jwksUrl, backchannelLogoutUrl, 'saml.metadataUrl': metadataUrl, 'saml.logoutUrl': soapUrl };
  const selectors = {
    'saml.logoutUrl': logoutUrl && [logoutUrl, logoutBinding],
    'saml.metadata': metadata,
    'saml.entityId': (metadata ?? metadataUrl) && [entityId],
  };
  return {
    urls: Object.entries(urls).filter((entry): entry is [string, string] => typeof entry[1] === 'string'),
    selectors: Object.entries(selectors).filter(([, value]) => value !== undefined),
  };
}

function addedTo<Entry>(before: Entry[], after: Entry[]): Entry[] {
  return after.filter((entry) => !before.some((old) => isDeepStrictEqual(old, entry)));
}

/** The first field that leads somewhere new. Dropping an address, or reordering some, leads nowhere new. */
function redirectingField(before: Destination, after: Destination): string | undefined {
  return addedTo([...before.urls, ...before.selectors], [...after.urls, ...after.selectors])[0]?.[0];
}

/**
 * Refuses a save that puts an address under the guard which the guard will not pass. A new name that does not resolve
 * yet is accepted. The reply never says what a name resolves to.
 */
async function requirePassing(
  realm: Realm,
  before: Destination,
  wasTrusted: boolean,
  after: Destination,
): Promise<void> {
  const [guard, deadline] = [guardOf({ publicOnly: true }, realm), Date.now() + DNS_DEADLINE];
  const added = addedTo(before.urls, after.urls);
  // The admin's own entries come first, since those are the ones that they can mend.
  for (const entry of new Set([...added, ...(wasTrusted ? after.urls : [])])) {
    const [field, url] = entry;
    const isNew = added.includes(entry);
    const left = deadline - Date.now();
    const verdict = left > 0 ? await within(left, judgeHost(new URL(url).hostname, guard)) : undefined;
    if (verdict === 'reachable' || (isNew && verdict !== 'blocked')) continue;
    const cause = redirectingField(before, after) ?? 'publicOnly';
    const detail = isNew
      ? "must be a public address, or one in the realm's outbound.allow, which an operator sets"
      : `can only be changed by an operator, since ${field} has an address that only an operator can allow`;
    throw new BadFields('address_not_allowed', [{ field: isNew ? field : cause, detail }]);
  }
}

/** An admin's server also takes no more of the process than an operator has allowed. */
export async function serverAsEntered(
  realm: Realm,
  caller: ApiCaller,
  before: Server | undefined,
  wanted: Server,
): Promise<Server> {
  if (caller.isOperator) return wanted;
  for (const key of ['maxConcurrent', 'maxQueued'] as const) {
    const limitIn = (server: Server | undefined): number => (server && 'maxQueued' in server ? server[key] : 0);
    if (limitIn(wanted) > Math.max(limitIn(before), callSettings[key].parse(undefined))) requireOperator(caller, key);
  }
  const destination = before ? serverDestination(before) : { urls: [], selectors: [] };
  const [isTrusted, after] = [before !== undefined && !before.publicOnly, serverDestination(wanted)];
  if (isTrusted && !wanted.publicOnly && redirectingField(destination, after) === undefined) return wanted;
  if (wanted.publicOnly === false) requireOperator(caller, 'publicOnly');
  await requirePassing(realm, destination, isTrusted, after);
  return { ...wanted, publicOnly: true };
}

export async function clientAsEntered(
  realm: Realm,
  caller: ApiCaller,
  stated: ClientSettings,
  changes: Edits<ClientSettings>,
): Promise<Edits<ClientSettings>> {
  if (caller.isOperator) return changes;
  if (changes.publicOnly !== undefined && !changes.publicOnly) requireOperator(caller, 'publicOnly');
  const destination = clientDestination(stated);
  const after = clientDestination({ ...stated, ...changes } as StatedClientSettings);
  if (!changes.publicOnly && redirectingField(destination, after) === undefined) return changes;
  await requirePassing(realm, destination, !stated.publicOnly, after);
  return { ...changes, publicOnly: true };
}
