/** The blockers that a realm's settings, providers or delegate settle. */
import { isIP } from 'node:net';
import { delegateResource } from '../../config/resources/delegate.js';
import { providerResource } from '../../config/resources/identity-provider.js';
import { type Settings, settingsResource } from '../../config/resources/settings.js';
import { combine } from '../../realms/kinds/layers.js';
import type { Resource } from '../../realms/resources/open-resource.js';
import type { Resources } from '../../realms/resources/resources.js';
import { type Entry, isSettledBy, NOTICE_CODES, type SettledBy } from '../notices.js';
import type { RealmPlan } from '../plan/plan.js';

interface State {
  plan: RealmPlan;
  settings: Settings;
  /** What the file or the API states, over what was imported. */
  own: Settings;
  hasMail: boolean;
  hasOwnDelegate: boolean;
  /** The aliases of the providers that the file or the API has written. */
  ownProviders: ReadonlySet<string | undefined>;
}

const RULES: Record<SettledBy<'realm'>, (state: State, entry: Entry) => boolean> = {
  realm_disabled: ({ own }) => own.enabled !== undefined,
  admin_api: ({ settings }) => settings.keycloakAdminApi === true,
  frontend_url: ({ settings }, { subject = '' }) => isSameUrl(settings.publicUrl, subject),
  passkey_host: ({ settings }) => servesPasskeys(settings),
  passkey_clash: ({ own }) => own.passkeys?.rpId !== undefined,
  self_service_off: ({ own }, { subject = '' }) => Object.hasOwn(own.accounts ?? {}, subject),
  mail_left_out: ({ hasMail }) => hasMail,
  mail_plaintext: ({ own }) => own.mail !== undefined,
  // A realm has one delegate, so it cannot stand for both a directory and another store.
  directory_left_out: ({ plan, hasOwnDelegate }) => hasOwnDelegate && !plan.directory,
  directory_trust: ({ hasOwnDelegate }) => hasOwnDelegate,
  provider_change: ({ ownProviders }, { subject }) => ownProviders.has(subject),
  source_mapper: ({ hasOwnDelegate, ownProviders }, { needs }) => (needs ? ownProviders.has(needs) : hasOwnDelegate),
};

function isSameUrl(first: string | undefined, second: string): boolean {
  const plain = (url: string): string | undefined => URL.parse(url)?.href.replace(/\/$/, '');
  return first !== undefined && plain(first) === plain(second);
}

/** Without an `rpId`, the export does not have Keycloak's host name. The realm's own `publicUrl` is taken to be that. */
function servesPasskeys({ publicUrl, passkeys }: Settings): boolean {
  const host = URL.parse(publicUrl ?? '')?.hostname;
  if (!host || isIP(host) || passkeys?.enabled === false) return false;
  return `.${host}`.endsWith(`.${passkeys?.rpId ?? host}`);
}

export async function settleRealm(
  resources: Resources,
  plan: RealmPlan,
  { settings, layers }: Resource<Settings>,
  hasMail: boolean,
): Promise<void> {
  const isOwn = ({ layers }: Resource<unknown>): boolean => Boolean(layers.declared ?? layers.edited);
  const delegate = await resources.find(delegateResource);
  const state: State = {
    plan,
    settings,
    own: combine(settingsResource, [layers.declared, layers.edited]),
    hasMail,
    hasOwnDelegate: delegate !== undefined && isOwn(delegate),
    ownProviders: new Set((await resources.all(providerResource)).filter(isOwn).map(({ name }) => name)),
  };
  // Nobody signs in through these, and if somebody did in Keycloak, another blocker says so.
  const closed = new Set(plan.providers.filter(({ settings }) => !settings?.enabled).map(({ alias }) => alias));
  const isOfClosed = ({ code, subject = '', needs = '' }: Entry): boolean =>
    (code === 'provider_change' && closed.has(subject)) || (code === 'source_mapper' && closed.has(needs));
  for (const code of NOTICE_CODES) {
    if (!isSettledBy('realm', code)) continue;
    plan.log.review(code, (entry) => (RULES[code](state, entry) ? 'settled' : isOfClosed(entry) ? 'dormant' : 'holds'));
  }
}
