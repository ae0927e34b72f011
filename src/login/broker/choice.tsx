/** How the login page leads to a provider: by a button, or by the domain of an address. */
import type { VNode } from 'preact';
import { normalizeName } from '../../config/user.js';
import {
  aliasesWithButton,
  findProvider,
  findProviders,
  type NamedProvider,
  ownerOfAddress,
} from '../../realms/federation/providers.js';
import type { Realm } from '../../realms/realm.js';
import type { Translator } from '../../wording/translator.js';
import type { Flow } from '../flow.js';
import { brokerPath } from './addresses.js';

/** The provider that the app asked for gets a button too. Whoever signs in to link a provider must do so in another way. */
export async function providersWithButton(realm: Realm, flow: Flow): Promise<NamedProvider[]> {
  const aliases = (await aliasesWithButton(realm)).concat(flow.provider ?? []).filter((alias) => alias !== flow.links);
  return findProviders(realm, aliases.sort());
}

export async function providerForTyped(realm: Realm, flow: Flow, typed: string): Promise<NamedProvider | undefined> {
  const provider = await findProvider(realm, await ownerOfAddress(realm, normalizeName(typed)));
  return provider?.alias === flow.links ? undefined : provider;
}

export function ProviderButtons(props: {
  providers: NamedProvider[];
  translator: Translator;
  linkTo(path: string): string;
}): VNode | null {
  const { providers, translator, linkTo } = props;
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
