/** How the login page leads to a provider: by a button, or by the domain of an address. */
import type { VNode } from 'preact';
import { normalizeName } from '../../config/user.js';
import { enabledProviders, findProvider, type NamedProvider, ownerOfAddress } from '../../realms/providers.js';
import type { Realm } from '../../realms/realm.js';
import type { Translator } from '../../wording/translator.js';
import type { Flow } from '../flow.js';
import { brokerPath } from './addresses.js';

/** A user who signs in to link a provider cannot use that same provider to do so. */
function choices(realm: Realm, flow: Flow): NamedProvider[] {
  return enabledProviders(realm).filter(({ alias }) => alias !== flow.links);
}

export function hasDomains(realm: Realm, flow: Flow): boolean {
  return choices(realm, flow).some(({ domains }) => domains.length > 0);
}

export function providerForTyped(realm: Realm, flow: Flow, typed: string): NamedProvider | undefined {
  const provider = findProvider(realm, ownerOfAddress(realm, normalizeName(typed)));
  return provider?.alias === flow.links ? undefined : provider;
}

export function ProviderButtons(props: {
  realm: Realm;
  flow: Flow;
  translator: Translator;
  linkTo(path: string): string;
}): VNode | null {
  const { realm, flow, translator, linkTo } = props;
  const providers = choices(realm, flow).filter(({ alias, button }) => button || alias === flow.provider);
  if (providers.length === 0) return null;
  return (
    <div class="providers">
      <p class="or">{translator.say('common.or')}</p>
      {providers.map(({ alias, displayName }) => (
        <a class="button quiet" href={linkTo(brokerPath('login', alias))}>
          {translator.say('broker.button', { provider: displayName })}
        </a>
      ))}
    </div>
  );
}
