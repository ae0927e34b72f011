import type { FastifyReply } from 'fastify';
import type { RequestContext } from '../login/request-context.js';
import { Failure } from '../telemetry/errors.js';
import { entityDescriptor, keyDescriptor } from '../xml/descriptor.js';
import { BINDINGS, type Binding, NAME_ID_URIS, NS } from '../xml/saml-names.js';
import { type Markup, tag } from '../xml/xml.js';
import { endpointOf } from './messages.js';

/**
 * The realm's metadata. A key is listed before it starts signing and after it stops, so an app that rereads this can
 * follow a rotation.
 */
export function sendDescriptor({ realm, reply }: RequestContext): FastifyReply {
  const keys = realm.keys.samlKeys(realm.store.now);
  if (keys.length === 0) {
    throw new Failure('not-found', 'no_saml', 'The realm has no RSA key yet. It gets one with its first SAML client.');
  }
  const services = (name: string, bindings: Binding[]): Markup[] =>
    bindings.map((binding) => tag(name, { Binding: BINDINGS[binding], Location: endpointOf(realm) }));
  const role = tag(
    'md:IDPSSODescriptor',
    { WantAuthnRequestsSigned: 'true', protocolSupportEnumeration: NS.protocol },
    ...keys.map((key) => keyDescriptor('signing', key)),
    ...services('md:SingleLogoutService', ['redirect', 'post', 'soap']),
    ...Object.values(NAME_ID_URIS).map((format) => tag('md:NameIDFormat', {}, format)),
    ...services('md:SingleSignOnService', ['redirect', 'post']),
  );
  return reply.type('application/xml; charset=utf-8').send(entityDescriptor(realm.issuer, role).xml);
}
