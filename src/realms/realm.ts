import type { Webhook } from '../config/audit.js';
import type { Delegate } from '../config/delegate.js';
import type { IdentityProvider } from '../config/identity-provider.js';
import type { Legacy } from '../config/legacy.js';
import type { MailSettings } from '../config/mail.js';
import { settingsResource } from '../config/resources/settings.js';
import type { MasterKey } from '../crypto/master-key.js';
import type { Epoch, TokenVerifier } from '../link/access-token.js';
import type { Actor } from '../store/actor.js';
import type { RealmStore } from '../store/realm-store.js';
import type { Language } from '../wording/languages.js';
import { Translator } from '../wording/translator.js';
import type { Audit } from './audit/audit.js';
import type { Clients } from './clients/clients.js';
import type { RealmScope } from './clients/realm-scopes.js';
import type { ServiceAccounts } from './clients/service-accounts.js';
import type { KeyRing } from './keys/signing-keys.js';
import type { RealmRecord } from './kinds/realm-record.js';
import { storedSettings } from './kinds/resources.js';
import type { Guessers } from './limits/guessers.js';
import type { HashQueues } from './limits/hash-queue.js';
import type { Lockout } from './limits/lockout.js';
import type { Collection } from './resources/collection.js';
import type { OnDemand } from './resources/on-demand.js';
import type { RealmSettings } from './resources/realm-settings.js';
import type { RoleGraph } from './roles/role-graph.js';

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

/** A realm as a request finds it. It never changes, but its clients and providers are as they are when asked for. */
export interface Realm extends RealmServices {
  readonly name: string;
  readonly displayName: string;
  readonly issuer: string;
  readonly settings: RealmSettings;
  readonly epoch: Epoch;
  /** Tells this realm from a deleted one of the same name. See `kinds/eras.ts`. */
  readonly life: number;
  /** See `users/account-basis.ts`. */
  readonly accountPolicy: string;
  readonly hashSchemes: readonly string[];
  readonly legacy?: Legacy | undefined;
  readonly delegate?: Delegate | undefined;
  readonly identityProviders: OnDemand<IdentityProvider>;
  readonly webhooks?: Record<string, Webhook> | undefined;
  readonly clients: Clients;
  readonly clientScopes: Collection<RealmScope>;
  readonly serviceAccounts: ServiceAccounts;
  readonly roleGraph: RoleGraph;
  readonly keys: KeyRing;
  readonly verifier: TokenVerifier;
  readonly store: RealmStore;
}

export function issuerOf(record: RealmRecord, publicUrl: string): string {
  return `${storedSettings(settingsResource, record).publicUrl ?? publicUrl}/realms/${encodeURIComponent(record.id)}`;
}

/** The realm for one request, whose writes are recorded as the actor's. */
export function actingAs(realm: Realm, actor: Actor): Realm {
  return { ...realm, store: realm.store.as(actor) };
}

export function translatorIn({ displayName, settings }: Realm, language: Language): Translator {
  return new Translator(language, displayName, settings.look.wording);
}
