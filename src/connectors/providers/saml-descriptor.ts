import type { SamlProviderSettings } from '../../config/identity-provider.js';
import { entityDescriptor, keyDescriptor } from '../../xml/descriptor.js';
import { BINDINGS, NS } from '../../xml/saml-names.js';
import { tag } from '../../xml/xml.js';
import type { Invitation } from './provider.js';
import { GCM_CIPHERS, KEY_TRANSPORTS } from './saml-decryption.js';

/** Ballast's metadata as a service provider. */
export function writeDescriptor(
  { realm, callbackUrl }: Pick<Invitation, 'realm' | 'callbackUrl'>,
  ownId: string,
  { signRequests, nameIdFormat, profile }: SamlProviderSettings,
): string {
  const now = Date.now();
  const keys = realm.keys.samlKeys(now);
  // Providers encrypt for the newest key that every site has, so that they move to it before the older key retires.
  const newest = realm.keys.published(now).find(({ algorithm, awaited }) => algorithm === 'RS256' && !awaited.length);
  const recipient = keys.find(({ kid }) => kid === newest?.kid) ?? keys[0];
  // With `profile.id`, logout is not offered: a LogoutRequest has only a NameID, which does not identify such a user.
  const logoutBindings = profile.id === undefined ? [BINDINGS.redirect, BINDINGS.post] : [];
  const role = tag(
    'md:SPSSODescriptor',
    {
      protocolSupportEnumeration: NS.protocol,
      AuthnRequestsSigned: signRequests?.toString(),
      WantAssertionsSigned: 'true',
    },
    ...keys.map((key) => keyDescriptor('signing', key)),
    recipient && keyDescriptor('encryption', recipient, [...GCM_CIPHERS, ...KEY_TRANSPORTS]),
    ...logoutBindings.map((binding) => tag('md:SingleLogoutService', { Binding: binding, Location: callbackUrl })),
    nameIdFormat && tag('md:NameIDFormat', {}, nameIdFormat),
    tag('md:AssertionConsumerService', {
      Binding: BINDINGS.post,
      Location: callbackUrl,
      index: '1',
      isDefault: 'true',
    }),
  );
  return entityDescriptor(ownId, role).xml;
}
