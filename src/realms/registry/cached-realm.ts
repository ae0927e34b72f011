import type { IdentityProvider } from '../../config/identity-provider.js';
import { OPERATORS_REALM } from '../../config/realm.js';
import { DEFINITIONS } from '../../config/resources/all.js';
import { clientResource } from '../../config/resources/client.js';
import { clientScopeResource } from '../../config/resources/client-scope.js';
import { delegateResource } from '../../config/resources/delegate.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { settingsResource } from '../../config/resources/settings.js';
import { webhookResource } from '../../config/resources/webhook.js';
import { TokenVerifier } from '../../link/access-token.js';
import { batchesOf } from '../../queues/batches.js';
import type { JournalEntry } from '../../store/engines/engine.js';
import { everyPage } from '../../store/queries/page.js';
import type { RealmStore } from '../../store/realm-store.js';
import { adminCli } from '../clients/admin-cli.js';
import { type Client, Clients, clientFrom, consoleClient, GATEWAY_CLIENT } from '../clients/clients.js';
import { realmScopeFrom } from '../clients/realm-scopes.js';
import { ServiceAccounts } from '../clients/service-accounts.js';
import { KeyRing } from '../keys/signing-keys.js';
import { type RealmRecord, realmKind } from '../kinds/realm-record.js';
import { clientEpochKind, keyIn, kindIn, type ResourceRecord, resourceId, resourceKind } from '../kinds/resources.js';
import { keyKind } from '../kinds/signing-keys.js';
import { userKind } from '../kinds/users.js';
import { issuerOf, type Realm, type RealmServices } from '../realm.js';
import { Collection, ResourceCache } from '../resources/collection.js';
import type { LookUpCache } from '../resources/look-up-cache.js';
import { OnDemand, type Owner } from '../resources/on-demand.js';
import { LayerSeal, type Resource } from '../resources/open-resource.js';
import { plainSettings, realmSettings, withSessionCap } from '../resources/realm-settings.js';
import { nameInKey } from '../resources/resource-keys.js';
import { tokenHorizon } from '../revocations/revocations.js';
import { RoleGraph } from '../roles/role-graph.js';
import { accountPolicyOf } from '../users/account-basis.js';

export const CACHED_KINDS = [realmKind, resourceKind, clientEpochKind, keyKind, userKind];

/** Other requests wait while a page is parsed. */
const RECORDS_PER_PAGE = 500;

const LOADED_KINDS = DEFINITIONS.flatMap(({ kind, isLoadedOnDemand }) =>
  isLoadedOnDemand || kind === settingsResource.kind ? [] : kind,
);

/** What the realm's own record and its keys give. */
interface Own {
  record: RealmRecord;
  life: number;
  accountPolicy: string;
  signing: Pick<Realm, 'issuer' | 'keys' | 'verifier'>;
  weight: number;
}

export interface Surroundings {
  services: RealmServices;
  publicUrl: string;
  lookUps: LookUpCache;
  /** Has the realm `follow` all that has been committed. */
  catchUp(): Promise<void>;
}

function settingsOf<Settings>({ settings }: Resource<Settings>): Settings {
  return settings;
}

/** Whether the entry is about something that is loaded with its realm, and so is for `follow`. The rest are for `forget`. */
export function isLoadedWithRealm({ kind, record }: JournalEntry): boolean {
  if (kind === resourceKind.table) return LOADED_KINDS.includes(kindIn(record));
  return kind === realmKind.table || kind === keyKind.table;
}

/** A realm in memory. After a change it reads only the records that changed. */
export class CachedRealm implements Owner {
  /** Replaced after each change that it follows. */
  realm!: Realm;
  /** Each resource and key counts as one, and so does each kilobyte of logo and wording. */
  weight = 0;
  resources: ResourceCache;
  readonly lookUps: LookUpCache;
  readonly catchUp: () => Promise<void>;
  readonly #serviceAccounts: ServiceAccounts;
  /** By kind. */
  readonly #onDemand: { identityProviders: OnDemand<IdentityProvider>; clients: OnDemand<Client> };
  #own!: Own;

  private constructor(
    readonly store: RealmStore,
    private readonly surroundings: Surroundings,
  ) {
    this.lookUps = surroundings.lookUps;
    this.catchUp = surroundings.catchUp;
    this.resources = new ResourceCache(new LayerSeal(surroundings.services.masterKey, store.realm));
    this.#serviceAccounts = new ServiceAccounts(store, this.lookUps);
    this.#onDemand = {
      identityProviders: OnDemand.of(this, providerResource, async () => settingsOf<IdentityProvider>),
      // The epoch is read before the client. The other way round, a client that is being deleted could get the epoch
      // that ends its tokens, and one more token under it.
      clients: OnDemand.of(this, clientResource, async (name) => {
        const epoch = (await store.get(clientEpochKind, name))?.epoch;
        return (resource) => clientFrom(resource, this.realm.clientScopes, epoch);
      }),
    };
  }

  static async load(store: RealmStore, surroundings: Surroundings): Promise<CachedRealm | undefined> {
    const cached = new CachedRealm(store, surroundings);
    const own = await cached.#readOwn();
    if (!own) return undefined;
    for (const kind of LOADED_KINDS) {
      const query = { prefix: resourceId(kind, ''), limit: RECORDS_PER_PAGE };
      const pages = everyPage<ResourceRecord>((last) => store.page(resourceKind, { ...query, after: last?.id }));
      for await (const page of pages) for (const record of page) cached.resources.set(record.id, record);
    }
    cached.#own = own;
    cached.#assemble();
    return cached;
  }

  /** Drops what it has looked up of the entry's record. That takes no read, however many of them change. */
  forget({ kind, record }: JournalEntry): void {
    if (kind === userKind.table) this.#serviceAccounts.forget(record);
    else if (kind === clientEpochKind.table) this.#onDemand.clients.forget(record);
    else (this.#onDemand as Record<string, OnDemand<unknown>>)[kindIn(record)]?.forget(nameInKey(keyIn(record)));
  }

  /**
   * Applies the changes that the entries name. Gives false if the realm has been deleted since, or made anew. It reads
   * everything before it changes anything, so no request sees half a commit.
   */
  async follow(entries: JournalEntry[]): Promise<boolean> {
    const ids = [...new Set(entries.flatMap(({ kind, record }) => (kind === resourceKind.table ? record : [])))];
    const records = new Map<string, ResourceRecord | undefined>();
    for (const batch of batchesOf(ids, RECORDS_PER_PAGE)) {
      for (const id of batch) records.set(id, undefined);
      for await (const page of this.store.pages(resourceKind, { ids: batch })) {
        for (const record of page) records.set(record.id, record);
      }
    }
    const own = entries.some(({ kind }) => kind !== resourceKind.table) ? await this.#readOwn() : this.#own;
    if (own?.life !== this.#own.life) return false;
    this.#own = own;
    this.resources = this.resources.fork();
    for (const [id, record] of records) this.resources.set(id, record);
    this.#assemble();
    return true;
  }

  async #readOwn(): Promise<Own | undefined> {
    const { store } = this;
    const { services, publicUrl } = this.surroundings;
    const [record, life] = await store.dryRun(
      async (transaction) =>
        [await transaction.get(realmKind, store.realm), await transaction.lifeOf(realmKind, store.realm)] as const,
    );
    if (!record) return undefined;
    const issuer = issuerOf(record, publicUrl);
    const keys = new KeyRing(
      record.id,
      services.masterKey,
      await store.find(keyKind),
      tokenHorizon(record),
      store.peers,
    );
    const weight = keys.keys.length + Math.floor(JSON.stringify(record).length / 1024);
    const signing = { issuer, keys, verifier: new TokenVerifier(issuer, keys.keys) };
    return { record, life, accountPolicy: accountPolicyOf(plainSettings(record)), weight, signing };
  }

  #assemble(): void {
    const { store, resources } = this;
    const { services } = this.surroundings;
    const { record, life, accountPolicy, signing, weight } = this.#own;
    const name = record.id;
    const delegate = Collection.of(resources, delegateResource, settingsOf).get(delegateResource.kind);
    const webhooks = Collection.of(resources, webhookResource, settingsOf).entries();
    const {
      mail = services.mail,
      legacy,
      ...settings
    } = withSessionCap(realmSettings(resources.open(settingsResource, record)), delegate);
    const builtIn = [
      GATEWAY_CLIENT,
      ...(name === OPERATORS_REALM ? [consoleClient(services.consoleOrigins ?? [])] : []),
    ];
    const roleGraph = new RoleGraph(resources);
    const cli = settings.keycloakAdminApi ? (stored?: Client) => adminCli(name, roleGraph.roles, stored) : undefined;
    this.weight = 1 + weight + resources.size;
    this.realm = {
      ...services,
      ...signing,
      name,
      displayName: settings.displayName || name,
      settings,
      mail,
      legacy,
      delegate,
      identityProviders: this.#onDemand.identityProviders,
      webhooks: webhooks.length > 0 ? Object.fromEntries(webhooks) : undefined,
      epoch: record.epoch,
      life,
      accountPolicy,
      hashSchemes: record.hashSchemes,
      clients: new Clients(this.#onDemand.clients, builtIn, cli),
      clientScopes: Collection.of(resources, clientScopeResource, realmScopeFrom),
      serviceAccounts: this.#serviceAccounts,
      roleGraph,
      store,
    };
  }
}
