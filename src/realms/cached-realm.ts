import { OPERATORS_REALM } from '../config/realm.js';
import { clientResource } from '../config/resources/client.js';
import { clientScopeResource } from '../config/resources/client-scope.js';
import { delegateResource } from '../config/resources/delegate.js';
import { providerResource } from '../config/resources/identity-provider.js';
import { settingsResource } from '../config/resources/settings.js';
import { webhookResource } from '../config/resources/webhook.js';
import { type Epoch, TokenVerifier } from '../link/access-token.js';
import type { JournalEntry } from '../store/engines/engine.js';
import type { RealmStore } from '../store/realm-store.js';
import { type Client, Clients, clientOf, consoleClient, GATEWAY_CLIENT } from './clients.js';
import { resourceKind } from './kinds/resources.js';
import { clientEpochKind, keyKind, type RealmRecord, realmKind } from './kinds/setup.js';
import { issuerOf, type Realm, type RealmServices } from './realm.js';
import { Collection, ResourceCache } from './resources/collection.js';
import { LayerSeal, type Resource } from './resources/resource.js';
import { RoleGraph } from './roles.js';
import { tokenHorizon } from './sessions/revocations.js';
import { realmSettings, withSessionCap } from './settings.js';
import { KeyRing } from './tokens/keys.js';
import { scopesNamedBy } from './tokens/scopes.js';
import { ServiceAccounts } from './users/service-accounts.js';

export const CACHED_KINDS = [realmKind, resourceKind, clientEpochKind, keyKind];

type Signing = Pick<Realm, 'issuer' | 'keys' | 'verifier'>;

function settingsOf<Settings>({ settings }: Resource<Settings>): Settings {
  return settings;
}

/** A realm in memory. After a change it reads only the records that changed. */
export class CachedRealm {
  /** Replaced after each change. */
  realm!: Realm;
  /** Each resource and key counts as one, and so does each kilobyte of logo and wording. */
  weight = 0;
  readonly serviceAccounts: ServiceAccounts;
  readonly #resources: ResourceCache;
  readonly #clientEpochs = new Map<string, Epoch>();
  readonly #roleGraph: RoleGraph;
  readonly #clientScopes: Realm['clientScopes'];
  readonly #clients: Collection<Client>;
  readonly #servers;
  #own!: { record: RealmRecord; life: number; signing: Signing; weight: number };

  private constructor(
    private readonly store: RealmStore,
    private readonly services: RealmServices,
    private readonly publicUrl: string,
  ) {
    const cache = new ResourceCache(new LayerSeal(services.masterKey, store.realm));
    this.#resources = cache;
    this.serviceAccounts = new ServiceAccounts(store);
    this.#roleGraph = new RoleGraph(cache);
    this.#clientScopes = Collection.of(cache, clientScopeResource, settingsOf);
    this.#clients = Collection.of(cache, clientResource, ({ name, settings, layers, record }) => ({
      ...clientOf(name, settings),
      epoch: this.#clientEpochs.get(name) ?? {},
      imported: layers.imported,
      serviceAccountId: record.serviceAccountId,
      realmScopes: scopesNamedBy(settings, this.#clientScopes),
    }));
    this.#servers = {
      delegate: Collection.of(cache, delegateResource, settingsOf),
      providers: Collection.of(cache, providerResource, settingsOf),
      webhooks: Collection.of(cache, webhookResource, settingsOf),
    };
  }

  static async load(store: RealmStore, services: RealmServices, publicUrl: string): Promise<CachedRealm | undefined> {
    const cached = new CachedRealm(store, services, publicUrl);
    const own = await cached.#readOwn();
    if (!own) return undefined;
    for await (const page of store.pages(resourceKind))
      for (const record of page) cached.#resources.set(record.id, record);
    for await (const page of store.pages(clientEpochKind))
      for (const { id, epoch } of page) cached.#clientEpochs.set(id, epoch);
    cached.#own = own;
    cached.#assemble();
    return cached;
  }

  /** Tells whether this is still the same realm. It changes nothing before it has read all, so no request sees half a commit. */
  async follow(entries: JournalEntry[]): Promise<boolean> {
    const { store } = this;
    const idsOf = ({ table }: { table: string }): string[] => [
      ...new Set(entries.flatMap(({ kind, record }) => (kind === table ? record : []))),
    ];
    const [resourceIds, clientIds] = [idsOf(resourceKind), idsOf(clientEpochKind)];
    const [own, records, clients] = await Promise.all([
      idsOf(realmKind).length + idsOf(keyKind).length > 0 ? this.#readOwn() : this.#own,
      Promise.all(resourceIds.map((id) => store.get(resourceKind, id))),
      Promise.all(clientIds.map((id) => store.get(clientEpochKind, id))),
    ]);
    if (own?.life !== this.#own.life) return false;
    this.#own = own;
    for (const [index, id] of resourceIds.entries()) this.#resources.set(id, records[index]);
    for (const [index, id] of clientIds.entries()) this.#clientEpochs.set(id, clients[index]?.epoch ?? {});
    this.#resources.version++;
    this.#assemble();
    return true;
  }

  async #readOwn(): Promise<{ record: RealmRecord; life: number; signing: Signing; weight: number } | undefined> {
    const { store, services, publicUrl } = this;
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
    return { record, life, weight, signing: { issuer, keys, verifier: new TokenVerifier(issuer, keys.keys) } };
  }

  #assemble(): void {
    const { store, services } = this;
    const { record, life, signing, weight } = this.#own;
    const name = record.id;
    const delegate = this.#servers.delegate.get(delegateResource.kind);
    const {
      mail = services.mail,
      legacy,
      ...settings
    } = withSessionCap(realmSettings(this.#resources.open(settingsResource, record)), delegate);
    const builtIn = [
      GATEWAY_CLIENT,
      ...(name === OPERATORS_REALM ? [consoleClient(services.consoleOrigins ?? [])] : []),
    ];
    const byName = <Item>(all: Collection<Item>): Record<string, Item> | undefined =>
      all.size > 0 ? Object.fromEntries(all.entries()) : undefined;
    this.weight = 1 + weight + this.#resources.size;
    this.realm = {
      ...services,
      ...signing,
      name,
      displayName: settings.displayName || name,
      settings,
      mail,
      legacy,
      delegate,
      identityProviders: byName(this.#servers.providers),
      webhooks: byName(this.#servers.webhooks),
      epoch: record.epoch,
      life,
      hashSchemes: record.hashSchemes,
      clients: new Clients(this.#clients, builtIn),
      clientScopes: this.#clientScopes,
      serviceAccounts: this.serviceAccounts,
      roleGraph: this.#roleGraph,
      store,
    };
  }
}
