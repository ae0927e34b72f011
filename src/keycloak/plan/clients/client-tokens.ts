/** What a client has of the token service: its keys, its logout address and token exchange. */
import { z } from 'zod';
import type { ClientScope } from '../../../config/claims.js';
import type { ClientSettings } from '../../../config/resources/client.js';
import { type ClientKey, MAX_CLIENT_KEYS, publicKeyOf } from '../../../config/token-service.js';
import { endpointUrl, trustedUrl } from '../../../config/urls.js';
import { name } from '../../../config/values.js';
import type { ExportedClient } from '../../read/export-schema.js';
import { embedded, isOn } from '../../read/export-values.js';
import { hasPlaceholder } from '../../read/placeholders.js';
import type { Translation } from '../translation.js';
import { isBuiltIn } from './built-in.js';

const MAX_AUDIENCES = 100;

const keySet = embedded(z.object({ keys: z.array(z.record(z.string(), z.unknown())) }));

/** Gives nothing for an address that is not whole even under the client's root. */
export function addressOf({ rootUrl = '' }: ExportedClient, given: string | undefined): string | undefined {
  const text = given?.trim() ?? '';
  const whole = text.startsWith('/') ? rootUrl.trim().replace(/\/$/, '') + text : text;
  return whole.includes('${') || hasPlaceholder(whole) ? undefined : endpointUrl.safeParse(whole).data;
}

/** Keycloak keeps certificates and keys without their first and last lines. */
export function pemOf(kind: 'CERTIFICATE' | 'PUBLIC KEY', text: string): string {
  const lines = text.replace(/-----[A-Z ]+-----|\s/g, '').match(/.{1,64}/g) ?? [];
  return [`-----BEGIN ${kind}-----`, ...lines, `-----END ${kind}-----`, ''].join('\n');
}

function storedKeys({ attributes }: ExportedClient): ClientKey[] {
  if (isOn(attributes['use.jwks.string'])) return keySet.safeParse(attributes['jwks.string']).data?.keys ?? [];
  const [certificate, key] = [attributes['jwt.credential.certificate'], attributes['jwt.credential.public.key']];
  // Keycloak uses neither if it has both.
  if (certificate) return key ? [] : [pemOf('CERTIFICATE', certificate)];
  return key ? [pemOf('PUBLIC KEY', key)] : [];
}

/** The keys of a client that signs in with a JWT, or why it has none. */
export function planKeysOf(client: ExportedClient): Pick<ClientSettings, 'jwks' | 'jwksUrl'> | string {
  if (isOn(client.attributes['use.jwks.url'])) {
    const jwksUrl = trustedUrl.safeParse(addressOf(client, client.attributes['jwks.url'])).data;
    return jwksUrl ? { jwksUrl } : 'its JWKS URL is not a whole https address; set "jwksUrl"';
  }
  const jwks = storedKeys(client).filter(publicKeyOf).slice(0, MAX_CLIENT_KEYS);
  return jwks.length > 0 ? { jwks } : 'it has no public key that is strong enough; set "jwks"';
}

/** Keycloak tells a client in one way only. */
export function planLogoutUrl(
  { notices }: Translation,
  client: ExportedClient,
): Pick<ClientSettings, 'backchannelLogoutUrl' | 'frontchannelLogoutUrl'> {
  const channel = client.frontchannelLogout ? 'frontchannel' : 'backchannel';
  const [given, key] = [client.attributes[`${channel}.logout.url`], `${channel}LogoutUrl` as const];
  const url = addressOf(client, given);
  if (given !== undefined && !url)
    notices.add('client_setting', client.clientId, `its logout address is not whole; set "${key}"`, { needs: key });
  return { [key]: url };
}

/** Keycloak also allows the clients whose roles a token would carry. That differs by user, so no list can say it. */
export function planExchange(
  translation: Translation,
  client: ExportedClient,
  scopes: ClientScope[],
): ClientSettings['exchange'] {
  if (!isOn(client.attributes['standard.token.exchange.enabled']) || client.publicClient || client.bearerOnly) {
    return undefined;
  }
  const mapped = scopes.filter(({ roles }) => roles.length === 0).flatMap(({ audience }) => audience);
  const audiences = [...new Set([client.clientId, ...mapped])]
    .filter((audience) => name.safeParse(audience).data === audience)
    .slice(0, MAX_AUDIENCES);
  const possible = [...scopes.flatMap(({ audience }) => audience), ...appsWithRoles(translation)];
  const lost = [...new Set(possible)].filter((audience) => !audiences.includes(audience));
  const { notices } = translation;
  if (lost.length > 0) notices.add('client_exchange', client.clientId, lost.slice(0, MAX_AUDIENCES).join(', '));
  notices.add('client_change', client.clientId, 'more scopes, or an ID token, by a token exchange');
  return { audiences, audienceOptional: true, issuers: [] };
}

function appsWithRoles({ realm, roles }: Translation): string[] {
  const owners = new Set(roles.all().map(({ identity }) => identity.client));
  return realm.clients
    .filter((client) => owners.has(client.clientId) && client.enabled !== false && !isBuiltIn(realm, client))
    .map(({ clientId }) => clientId);
}
