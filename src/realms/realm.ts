import type { MailSettings } from '../config/mail.js';
import { OPERATORS_REALM } from '../config/realm.js';
import type { MasterKey } from '../crypto/master-key.js';
import { type Epoch, TokenVerifier } from '../link/access-token.js';
import type { Actor } from '../store/actor.js';
import type { RealmStore } from '../store/realm-store.js';
import type { Language } from '../wording/languages.js';
import { Translator } from '../wording/translator.js';
import type { Audit } from './audit/audit.js';
import { type Client, clientOf, consoleClient, GATEWAY_CLIENT } from './clients.js';
import type { Guessers } from './credentials/guessers.js';
import type { HashQueues } from './credentials/hash-queue.js';
import type { Lockout } from './credentials/lockout.js';
import { clientKind, groupKind, keyKind, type RealmRecord, realmKind, roleKind } from './kinds/setup.js';
import { RoleGraph } from './roles.js';
import { openSettings, type SecretSettings, serverAt, serverPartAt, withServer } from './sealed-settings.js';
import { tokenHorizon } from './sessions/revocations.js';
import { type RealmSettings, realmSettings, withSessionCap } from './settings.js';
import { KeyRing } from './tokens/keys.js';
import { ServiceAccounts } from './users/service-accounts.js';

/** What all the realms in a process share. */
export interface RealmServices {
  readonly masterKey: MasterKey;
  readonly hashQueues: HashQueues;
  readonly lockout: Lockout;
  readonly guessers: Guessers;
  readonly audit: Audit;
  /** For realms that have no mail server of their own. */
  mail?: MailSettings | undefined;
  /** Where operators' browsers come back to. */
  consoleOrigins?: string[] | undefined;
}

/** A realm's setup at one moment. It never changes: after a change, the next request gets a new one. */
export interface Realm extends RealmServices, SecretSettings {
  readonly name: string;
  readonly displayName: string;
  readonly issuer: string;
  readonly settings: RealmSettings;
  readonly epoch: Epoch;
  /** See `references/eras.ts`. */
  readonly life: number;
  readonly hashSchemes: readonly string[];
  readonly clients: ReadonlyMap<string, Client>;
  readonly serviceAccounts: ServiceAccounts;
  readonly roleGraph: RoleGraph;
  readonly keys: KeyRing;
  readonly verifier: TokenVerifier;
  readonly store: RealmStore;
}

export const SETUP_KINDS = [realmKind, clientKind, roleKind, groupKind, keyKind];

/** Providers add up over the layers. Any one server is replaced whole. */
export function secretSettingsOf({ id, base, declared, edited }: RealmRecord, masterKey: MasterKey): SecretSettings {
  const open = (layer: { sealed?: string | undefined } | undefined): SecretSettings =>
    openSettings(masterKey, id, layer?.sealed);
  const [under, over] = [open(base), open(declared)];
  let settings = { ...under, ...over };
  if (under.identityProviders) settings.identityProviders = { ...under.identityProviders, ...over.identityProviders };
  for (const [place, edit] of Object.entries(edited)) {
    const part = serverPartAt(place);
    settings = withServer(settings, part, serverAt(open(edit), part));
  }
  return settings;
}

export function issuerOf(record: RealmRecord, publicUrl: string): string {
  return `${realmSettings(record).publicUrl ?? publicUrl}/realms/${encodeURIComponent(record.id)}`;
}

export async function loadRealm(
  store: RealmStore,
  services: RealmServices,
  publicUrl: string,
): Promise<Realm | undefined> {
  const name = store.realm;
  const record = await store.get(realmKind, name);
  if (!record) return undefined;
  const [clients, roles, groups, keyRecords] = await Promise.all([
    store.find(clientKind),
    store.find(roleKind),
    store.find(groupKind),
    store.find(keyKind),
  ]);
  const secretSettings = secretSettingsOf(record, services.masterKey);
  const settings = withSessionCap(realmSettings(record), secretSettings.delegate);
  const issuer = issuerOf(record, publicUrl);
  const keys = new KeyRing(name, services.masterKey, keyRecords, tokenHorizon(record), store.peers);
  const withScopes = clients.map((client) => ({ ...clientOf(client), realmScopes: settings.clientScopes }));
  const builtIn = [GATEWAY_CLIENT, ...(name === OPERATORS_REALM ? [consoleClient(services.consoleOrigins ?? [])] : [])];
  return {
    ...services,
    ...secretSettings,
    name,
    displayName: settings.displayName || name,
    issuer,
    settings,
    epoch: record.epoch,
    life: await store.dryRun((transaction) => transaction.lifeOf(realmKind, name)),
    hashSchemes: record.hashSchemes,
    clients: new Map([...withScopes, ...builtIn].map((client) => [client.id, client])),
    serviceAccounts: new ServiceAccounts(store),
    roleGraph: new RoleGraph(roles, groups),
    keys,
    verifier: new TokenVerifier(issuer, keys.keys),
    store,
  };
}

/** The realm for one request, whose writes are recorded as the actor's. */
export function actingAs(realm: Realm, actor: Actor): Realm {
  return { ...realm, store: realm.store.as(actor) };
}

export function translatorIn({ displayName, settings }: Realm, language: Language): Translator {
  return new Translator(language, displayName, settings.look.wording);
}
