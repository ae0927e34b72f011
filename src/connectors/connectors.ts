import type { Webhook } from '../config/audit.js';
import type { Delegate } from '../config/delegate.js';
import type { IdentityProvider } from '../config/identity-provider.js';
import { type Guard, guardOf } from '../outbound/address-guard.js';
import type { Outbound } from '../outbound/outbound.js';
import { Web } from '../outbound/web.js';
import type { Client } from '../realms/clients/clients.js';
import { providerSettings } from '../realms/federation/providers.js';
import type { Realm } from '../realms/realm.js';
import type { Connector } from './connector.js';
import { httpConnector } from './http-connector.js';
import { LdapConnector } from './ldap-connector.js';
import { LegacyVoucher } from './legacy-voucher.js';
import { OldKeycloak } from './old-keycloak.js';
import { PerRealm } from './per-realm.js';
import type { Provider } from './providers/provider.js';
import { type OpenProvider, openProvider } from './providers/providers.js';

export function createConnector(
  outbound: Outbound,
  realm: string,
  settings: Delegate,
  guard: Guard,
  loginWithEmail = false,
): Connector {
  const caller = { realm, purpose: 'passwords' };
  if (settings.type === 'ldap') return new LdapConnector(outbound, caller, settings, loginWithEmail, guard);
  return httpConnector(outbound, caller, settings, guard);
}

function withGuard(realm: Realm, provider: IdentityProvider | undefined): unknown {
  return provider && [provider, guardOf(provider, realm)];
}

export function webhookIn({ webhooks = {} }: Realm, name: string): Webhook | undefined {
  return Object.hasOwn(webhooks, name) ? webhooks[name] : undefined;
}

/** How each realm reaches its own servers. These outlive a reload of the realm, so that their limits and breakers do too. */
export class Connectors {
  readonly #connectors = new PerRealm<Connector>(
    (realm) => realm.delegate && [realm.delegate, realm.settings.loginWithEmail, guardOf(realm.delegate, realm)],
  );
  readonly #keycloaks = new PerRealm<OldKeycloak>(({ settings }) => settings.keycloak);
  readonly #vouchers = new PerRealm<LegacyVoucher>(({ legacy }) => legacy);
  readonly #providers = new PerRealm<OpenProvider>(async (realm, alias) =>
    withGuard(realm, await providerSettings(realm, alias)),
  );
  readonly #receivers = new PerRealm<Web>((realm, name) => {
    const webhook = webhookIn(realm, name);
    return webhook && [webhook.url, guardOf(webhook, realm)];
  });
  readonly #apps = new PerRealm<Web>((realm, purpose) => [guardOf({ publicOnly: purpose === 'public-apps' }, realm)]);
  readonly #all = [this.#connectors, this.#keycloaks, this.#vouchers, this.#providers, this.#receivers, this.#apps];

  constructor(private readonly outbound: Outbound) {}

  /** The realms for which anything is open. */
  get realms(): Set<string> {
    return new Set(this.#all.flatMap((things) => things.realms));
  }

  has(realm: string): boolean {
    return this.#all.some((things) => things.has(realm));
  }

  of(realm: Realm): Connector | undefined {
    const { name, delegate, settings } = realm;
    if (!delegate) return undefined;
    return this.#connectors.get(realm, '', () =>
      createConnector(this.outbound, name, delegate, guardOf(delegate, realm), settings.loginWithEmail),
    );
  }

  keycloakOf(realm: Realm): OldKeycloak | undefined {
    const { keycloak } = realm.settings;
    return keycloak && this.#keycloaks.get(realm, '', () => new OldKeycloak(this.outbound, realm.name, keycloak));
  }

  voucherOf(realm: Realm): LegacyVoucher | undefined {
    const { name, legacy } = realm;
    return legacy && this.#vouchers.get(realm, '', () => new LegacyVoucher(this.outbound, name, legacy));
  }

  /** Gives nothing for an alias that is unknown or disabled. */
  async providerOf(realm: Realm, alias: string): Promise<Provider | undefined> {
    const settings = await providerSettings(realm, alias);
    if (!settings?.enabled) return undefined;
    const open = (): OpenProvider => openProvider(this.outbound, realm.name, alias, settings, guardOf(settings, realm));
    return this.#providers.get(realm, alias, open, withGuard(realm, settings)).provider;
  }

  /** For calls to the realm's apps: logout notices, their keys and their metadata. */
  appsOf(realm: Realm, client: Client): Web {
    // Guarded calls have their own connections. Reusing one that a trusted call opened would bypass the address guard.
    const guard = guardOf(client, realm);
    const caller = { realm: realm.name, purpose: guard ? 'public-apps' : 'apps' };
    return this.#apps.get(realm, caller.purpose, () => new Web(this.outbound, caller, { guard }));
  }

  receiverOf(realm: Realm, name: string, webhook: Webhook): Web {
    const guard = guardOf(webhook, realm);
    const open = (): Web => new Web(this.outbound, { realm: realm.name, purpose: 'webhooks' }, { guard });
    return this.#receivers.get(realm, name, open);
  }

  /** The names of the realm's webhooks that have a receiver open. */
  webhooksOf(realm: string): string[] {
    return this.#receivers.keysOf(realm);
  }

  /**
   * Closes the connections to the servers that the realm has removed or changed.
   *
   * @param aliases The only providers that may have changed. Each other one would cost a look-up.
   */
  async prune(realm: Realm, aliases?: Iterable<string>): Promise<void> {
    for (const things of this.#all) await things.prune(realm, things === this.#providers ? aliases : undefined);
  }

  close(realms: Iterable<string> = this.realms): void {
    for (const name of realms) for (const things of this.#all) things.close(name);
  }
}
