/** A plan knows only the export. This finds which of its blockers an operator has settled in Ballast since. */
import { hasKeys } from '../config/token-service.js';
import type { MasterKey } from '../crypto/master-key.js';
import { type Client, clientOf, statedSettings } from '../realms/clients.js';
import { type ClientLayer, clientKind, type RealmRecord } from '../realms/kinds/setup.js';
import { secretSettingsOf } from '../realms/realm.js';
import type { RealmStore } from '../store/realm-store.js';
import type { Entry, NoticeCode } from './notices.js';
import { hasPlaintextRedirect } from './plan/clients/client-addresses.js';
import type { RealmPlan } from './plan/plan.js';

/** @param own What the file or the API states of the client, over what was imported. */
type ClientRule = (client: Client, own: ClientLayer) => boolean;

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
  store: RealmStore,
  plan: RealmPlan,
  realm: RealmRecord,
  masterKey: MasterKey,
): Promise<Entry[]> {
  return [...settledOfRealm(realm, masterKey), ...(await settledOfClients(store, plan))];
}

function settledOfRealm(realm: RealmRecord, masterKey: MasterKey): Entry[] {
  const { enabled, passkeys, accounts = {} } = realm.declared ?? {};
  const settled: Entry[] = Object.keys(accounts).map((subject) => ({ code: 'self_service_off', subject }));
  if (enabled !== undefined) settled.push({ code: 'realm_disabled' });
  if (passkeys?.rpId !== undefined) settled.push({ code: 'passkey_clash' });
  if (secretSettingsOf(realm, masterKey).mail) settled.push({ code: 'mail_left_out' });
  if (secretSettingsOf({ ...realm, base: undefined }, masterKey).mail) settled.push({ code: 'mail_plaintext' });
  return settled;
}

async function settledOfClients(store: RealmStore, plan: RealmPlan): Promise<Entry[]> {
  const planned = new Map(plan.clients.map(({ id, base }) => [id, base]));
  const settled: Entry[] = [];
  for (const { declared, edited, base, ...record } of await store.find(clientKind)) {
    const subject = record.id;
    if (!planned.has(subject)) {
      if (declared) settled.push({ code: 'client_left_out', subject });
      continue;
    }
    // A dry run has not written the imported layer.
    const client = clientOf({ ...record, base: base ?? planned.get(subject), declared, edited });
    const own = statedSettings({ declared, edited });
    for (const [code, isSettled] of Object.entries(CLIENT_RULES)) {
      if (isSettled(client, own)) settled.push({ code: code as NoticeCode, subject });
    }
  }
  return settled;
}
