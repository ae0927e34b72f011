/** Checks that a report's blockers are true: for each, a request that Keycloak serves and Ballast does not. */
import { PASSWORD, SECRET } from '../../keycloak/exports.js';
import { bearer, send } from '../../support/http.js';
import { onBoth, type Side } from './both.js';
import type { Login } from './issued-tokens.js';
import { type loadForComparison, redirectUriOf } from './token-comparison.js';

type Loaded = ReturnType<Awaited<ReturnType<typeof loadForComparison>>['loaded']>;

interface Subject {
  /** A client's id, or a username. */
  name: string;
  /** As Keycloak holds it. */
  client;
  logins: Login[];
}

const HALF_A_DAY = 12 * 3600;

function appOf(side: Side, { client }: Subject) {
  // A bare path is on the server's own host.
  const redirectUri = redirectUriOf({ ...client, rootUrl: client.rootUrl || side.urls.identity });
  return side.app(client.clientId, client.publicClient ? undefined : SECRET, redirectUri);
}

/** The request is answered by the server alone: no redirect is followed. */
const showsLoginPage = (fields: object) => async (side: Side, subject: Subject) =>
  (await send(appOf(side, subject).authorizationUrl({ nonce: 'once', ...fields }))).status === 200;

async function knowsGrant(side: Side, subject: Subject) {
  const form = { grant_type: 'urn:ietf:params:oauth:grant-type:uma-ticket', audience: subject.name };
  return (await appOf(side, subject).post('token', form)).json.error !== 'unsupported_grant_type';
}

async function givesLongToken(side: Side, subject: Subject) {
  return (await appOf(side, subject).post('token', { grant_type: 'client_credentials' })).json.expires_in > HALF_A_DAY;
}

async function servesAdmin(side: Side, subject: Subject) {
  const { name, client, logins } = subject;
  const password = logins.find(({ username }) => username === name)?.password ?? PASSWORD;
  const { json } = await (client
    ? appOf(side, subject).post('token', { grant_type: 'client_credentials' })
    : side.app('admin-cli').passwordGrant(name, password));
  const url = `${side.urls.identity}/admin/realms/${side.realm}`;
  return (await send(url, { headers: bearer(json.access_token ?? '') })).status === 200;
}

/** By code, or by code and detail. Each tells whether a server serves what the blocker is about. */
const PROBES: Record<string, (side: Side, subject: Subject) => Promise<boolean>> = {
  pkce: showsLoginPage({ code_challenge: undefined, code_challenge_method: undefined }),
  any_redirect: showsLoginPage({ redirect_uri: 'https://app.test/' }),
  admin_api: servesAdmin,
  'client_feature implicit flow': showsLoginPage({ response_type: 'token' }),
  'client_feature authorization services': knowsGrant,
  'client_feature access tokens that last over 12h': givesLongToken,
};

/** Tries every item that has a probe. */
export async function shownBlockers({ sides, report, held }: Loaded, logins: Login[]) {
  const outcome = { shown: [] as string[], refuted: [] as string[] };
  for (const { code, items } of report.notices) {
    for (const item of items) {
      const [, name, detail] = /^(.*?)(?: \((.*)\))?$/.exec(item);
      const probe = PROBES[code] ?? PROBES[`${code} ${detail}`];
      if (!probe) continue;
      const clientId = code === 'admin_api' ? /^service-account-(.*)/.exec(name)?.[1] : name;
      const client = held.clients.find((one) => one.clientId === clientId);
      const serves = await onBoth(sides, (side) => probe(side, { name, client, logins }));
      outcome[serves.keycloak && !serves.ballast ? 'shown' : 'refuted'].push(`${code}: ${item}`);
    }
  }
  return outcome;
}
