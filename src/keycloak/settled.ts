/** A plan knows only the export. This finds which of its blockers an operator has settled in Ballast since. */

import type { ClientSettings } from '../config/resources/client.js';
import { clientResource } from '../config/resources/client.js';
import { type Settings, settingsResource } from '../config/resources/settings.js';
import { hasKeys } from '../config/token-service.js';
import { type Client, clientOf } from '../realms/clients/clients.js';
import { combine } from '../realms/kinds/layers.js';
import type { Resource } from '../realms/resources/open-resource.js';
import type { Resources } from '../realms/resources/resources.js';
import type { Entry, NoticeCode } from './notices.js';
import { hasPlaintextRedirect } from './plan/clients/client-addresses.js';
import type { RealmPlan } from './plan/plan.js';

/** @param own What the file or the API states of the client, over what was imported. */
type ClientRule = (client: Client, own: ClientSettings) => boolean;

const CLIENT_RULES: Partial<Record<NoticeCode, ClientRule>> = {
  any_redirect: (client) => ![...client.redirectUris, ...client.postLogoutRedirectUris].includes('*'),
  plaintext_redirect: ({ allowPlaintext, redirectUris, saml }) =>
    allowPlaintext === true || !hasPlaintextRedirect([...redirectUris, ...(saml?.acsUrls ?? [])]),
  bad_redirect: (_, own) => own.redirectUris !== undefined,
  bad_logout_redirect: (_, own) => own.postLogoutRedirectUris !== undefined,
  client_secret: (client) => client.secretDigest !== undefined || hasKeys(client),
  client_held: (_, own) => own.enabled !== undefined,
  third_party_roles: ({ consent, roleScope }) => !consent || roleScope !== undefined,
  grant_withheld: (_, own) => own.grants !== undefined,
};

/** An entry with no subject stands for all of its code. */
export async function settledEntries(
  resources: Resources,
  plan: RealmPlan,
  realm: Resource<Settings>,
): Promise<Entry[]> {
  return [...settledOfRealm(realm), ...(await settledOfClients(resources, plan))];
}

function settledOfRealm({ settings, layers }: Resource<Settings>): Entry[] {
  const {
    enabled,
    passkeys,
    accounts = {},
    mail,
  } = combine(settingsResource, [layers.declared, layers.edited]) as Settings;
  const settled: Entry[] = Object.keys(accounts).map((subject) => ({ code: 'self_service_off', subject }));
  if (enabled !== undefined) settled.push({ code: 'realm_disabled' });
  if (passkeys?.rpId !== undefined) settled.push({ code: 'passkey_clash' });
  if (settings.mail) settled.push({ code: 'mail_left_out' });
  if (mail) settled.push({ code: 'mail_plaintext' });
  return settled;
}

async function settledOfClients(resources: Resources, plan: RealmPlan): Promise<Entry[]> {
  const planned = new Map(plan.clients.map(({ id, base }) => [id, base]));
  const settled: Entry[] = [];
  for (const { name: subject, layers, record } of await resources.all(clientResource)) {
    const { imported, declared, edited } = layers;
    if (!planned.has(subject)) {
      if (declared) settled.push({ code: 'client_left_out', subject });
      continue;
    }
    // A dry run has not written the imported layer.
    const client = clientOf(
      subject,
      combine(clientResource, [imported ?? { ...planned.get(subject) }, declared, edited], record.suspended),
    );
    const own = combine(clientResource, [declared, edited]);
    for (const [code, isSettled] of Object.entries(CLIENT_RULES)) {
      if (isSettled(client, own)) settled.push({ code: code as NoticeCode, subject });
    }
  }
  return settled;
}
