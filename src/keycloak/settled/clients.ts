/** The blockers that a client's settings settle, and those that only a comparison with Ballast's client shows. */
import { isMap } from '../../config/as-written.js';
import { type ClientSettings, clientResource } from '../../config/resources/client.js';
import { hasKeys } from '../../config/token-service.js';
import { type Client, clientOf } from '../../realms/clients/clients.js';
import { combine } from '../../realms/kinds/layers.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import type { Verdict } from '../notice-log.js';
import { type Entry, isSettledBy, NOTICE_CODES, type SettledBy } from '../notices.js';
import { hasPlaintextRedirect } from '../plan/clients/client-addresses.js';
import type { RealmPlan } from '../plan/plan.js';

interface State {
  client: Client;
  /** What the file or the API states of the client, over what was imported. */
  own: ClientSettings;
  isPlanned: boolean;
}

/** Nothing in Ballast stands in for what these name. Disabling the client settles them, like all others. */
const onlyByDisabling = (): boolean => false;

const RULES: Record<SettledBy<'client'>, (state: State, entry: Entry) => boolean> = {
  any_redirect: ({ client }) => ![...client.redirectUris, ...client.postLogoutRedirectUris].includes('*'),
  plaintext_redirect: ({ client: { allowPlaintext, redirectUris, saml } }) =>
    allowPlaintext === true || !hasPlaintextRedirect([...redirectUris, ...(saml?.acsUrls ?? [])]),
  bad_redirect: ({ own }) => own.redirectUris !== undefined,
  bad_logout_redirect: ({ own }) => own.postLogoutRedirectUris !== undefined,
  client_secret: ({ client }) => client.secretDigest !== undefined || hasKeys(client),
  client_held: ({ own }) => own.enabled !== undefined,
  client_left_out: ({ isPlanned }) => !isPlanned,
  client_setting: ({ own }, { needs = '' }) => states(own, needs.split('.')),
  client_exchange: ({ own, client }) => own.exchange !== undefined || !client.grants.includes('token_exchange'),
  third_party_roles: ({ client }) => !client.consent || client.roleScope !== undefined,
  grant_withheld: ({ own }) => own.grants !== undefined,
  password_grant: ({ client }) => !client.grants.includes('password'),
  pkce: ({ client, own }) =>
    own.requirePkce === true ||
    own.allowWithoutPkce !== undefined ||
    client.confidential ||
    !client.grants.includes('authorization_code'),
  claim: ({ client, own }, { needs }) =>
    // Such a client gets no token to carry the claim.
    (client.grants.length === 0 && !client.saml) ||
    [...(own.claims ?? []), ...(own.saml?.attributes ?? [])].some(({ name }) => name === needs),
  old_adapter: onlyByDisabling,
  client_feature: onlyByDisabling,
  service_account: onlyByDisabling,
};

function states(value: unknown, [key, ...rest]: string[]): boolean {
  return key === undefined ? value !== undefined : isMap(value) && states(value[key], rest);
}

export async function settleClients(resources: Resources, plan: RealmPlan): Promise<void> {
  const planned = new Map(plan.clients.map(({ id, base }) => [id, base]));
  const stored = new Map((await resources.all(clientResource)).map((client) => [client.name, client]));
  for (const [id, client] of stored) plan.log.add(leftoversOn(client, planned.get(id)));
  for (const { id, fields } of plan.serviceAccounts) {
    const kept = stored.get(fields.serviceAccountOf ?? '')?.record.serviceAccountId ?? id;
    if (kept !== id) plan.log.add([{ code: 'service_account', subject: fields.serviceAccountOf }]);
  }

  const judge = (id: string, isSettled: (state: State) => boolean): Verdict => {
    const { layers: { imported, declared, edited } = {}, record } = stored.get(id) ?? {};
    // A dry run has not written the imported layer.
    const base = imported ?? planned.get(id);
    if (!base && !declared) return plan.idleClients.has(id) ? 'dormant' : 'holds';
    const client = clientOf(id, combine(clientResource, [{ ...base }, declared, edited], record?.suspended));
    const own: ClientSettings = combine(clientResource, [declared, edited]);
    if (isSettled({ client, own, isPlanned: planned.has(id) })) return 'settled';
    const isMeantOff = own.enabled === false || record?.suspended || plan.idleClients.has(id);
    return !client.enabled && isMeantOff ? 'dormant' : 'holds';
  };
  for (const code of NOTICE_CODES) {
    if (!isSettledBy('client', code)) continue;
    plan.log.review(code, (entry) => judge(entry.subject ?? '', (state) => RULES[code](state, entry)));
  }
  // A service account calls nothing while its client is disabled.
  plan.log.review('admin_api', ({ needs: clientId }) => (clientId ? judge(clientId, onlyByDisabling) : 'holds'));
}

/** A later import changes no client. So what was mended in Keycloak has left the export, and is still wrong here. */
function leftoversOn(
  { name, layers: { imported } }: Resource<ClientSettings>,
  planned: ClientSettings | undefined,
): Entry[] {
  if (!imported || !planned) return [];
  const lacks = (had: string[] = [], wanted: string[] = []): boolean => {
    const known = new Set(had);
    return !wanted.every((item) => known.has(item));
  };
  const isBehind = {
    enabled: planned.enabled && imported.enabled === false,
    grants: lacks(imported.grants, planned.grants),
    redirectUris: lacks(imported.redirectUris, planned.redirectUris),
  };
  return Object.entries(isBehind)
    .filter(([, differs]) => differs)
    .map(([key]) => ({
      code: 'client_setting',
      subject: name,
      detail: `"${key}" is from an earlier export`,
      needs: key,
    }));
}
