import { logout, signedOut } from '../browser/logout.js';
import { challengeFor, shortfallOf } from '../policy/assurance.js';
import type { Exchange } from '../request/exchange.js';
import { Refusal } from '../request/refusal.js';
import { realmNameOf } from '../state/known-realms.js';
import { CALLBACK_PATH, LOGIN_PATH, LOGOUT_PATH, OWN_PREFIX, SIGNED_OUT_PATH } from './own-addresses.js';
import type { OwnParts } from './own-parts.js';
import { realmsMeant, returnPath } from './own-request.js';

const VALET_PATH = `${OWN_PREFIX}valet-keys`;

function login(exchange: Exchange, parts: OwnParts): void {
  const returnTo = returnPath(exchange) ?? '/';
  const realms = realmsMeant(exchange, parts);
  const { hostname } = exchange.arrival;
  const match = parts.routes.match(hostname, returnTo.replace(/[?#].*/, ''));
  const route = typeof match === 'object' ? match : undefined;
  const realm = realms.length === 1 ? realms[0] : realms.find((name) => route && name === realmNameOf(route, hostname));
  if (realm === undefined) {
    const mayBeUnheardOf = realms.length === 0 && parts.realms.mayLack(route, hostname);
    throw new Refusal(mayBeUnheardOf ? 'not_ready' : 'realm_needed');
  }
  const isForRoute = route?.stepUp && parts.realms.serves(route, hostname, parts.realms.require(realm));
  parts.login.begin(exchange, realm, returnTo, {
    stepUp: (isForRoute && route.stepUp) || undefined,
    isForced: exchange.query.get('prompt') === 'login' || undefined,
  });
}

async function me(exchange: Exchange, parts: OwnParts): Promise<void> {
  const { realms, users, accounts } = parts;
  // The newest cookie first, as on a template's route.
  for (const name of realmsMeant(exchange, parts)) {
    const realm = realms.require(name);
    const credential = realm.facts.enabled ? await users.inBrowser(exchange, realm) : undefined;
    const account = credential && (await accounts.get(name, credential.claims.sub));
    if (!account) continue;
    exchange.credential = credential;
    const shortfall = shortfallOf({ credential, account }, false, Date.now());
    if (shortfall) throw challengeFor(shortfall);
    // Attributes stay out: they are the operator's notes for services, which the user may not be meant to see.
    const { username, name: fullName, email, realmRoles: roles, groups } = account;
    const body = { id: credential.claims.sub, realm: name, username, name: fullName, email, roles, groups };
    return exchange.sendJson(200, body);
  }
  throw new Refusal('signed_out');
}

type Handler = (exchange: Exchange, parts: OwnParts) => void | Promise<void>;

const READ = ['GET', 'HEAD'];
const HANDLERS = new Map<string, [methods: string[], handle: Handler]>([
  [LOGIN_PATH, [READ, login]],
  [CALLBACK_PATH, [READ, (exchange, parts) => parts.login.finish(exchange)]],
  [LOGOUT_PATH, [[...READ, 'POST'], logout]],
  [SIGNED_OUT_PATH, [READ, signedOut]],
  [`${OWN_PREFIX}me`, [READ, me]],
  [VALET_PATH, [['POST'], (exchange, { valetKeys, routes }) => valetKeys.issue(exchange, routes)]],
  [
    `${VALET_PATH}/`,
    [['DELETE'], (exchange, { valetKeys }) => valetKeys.revoke(exchange, exchange.path.slice(VALET_PATH.length + 1))],
  ],
]);

export async function serveOwnPath(exchange: Exchange, parts: OwnParts): Promise<void> {
  const { path, method } = exchange;
  const known = HANDLERS.has(path) ? path : path.slice(0, path.lastIndexOf('/') + 1);
  const [methods, handle] = HANDLERS.get(known) ?? [];
  if (!methods || !handle) throw new Refusal('no_route');
  exchange.ownPath = known;
  if (!methods.includes(method)) throw new Refusal('method_not_allowed', { headers: { allow: methods.join(', ') } });
  await handle(exchange, parts);
}
