/** Writes what Ballast's SAML metadata has in both of its roles. */
import { X509Certificate } from 'node:crypto';
import { NS } from './saml-names.js';
import { type Markup, tag } from './xml.js';

/** Keycloak's adapters keep the keys of a descriptor by their `KeyName`. */
export function keyDescriptor(
  use: 'signing' | 'encryption',
  { kid, certificate }: { kid: string; certificate: string },
  algorithms: string[] = [],
): Markup {
  const data = tag('ds:X509Certificate', {}, new X509Certificate(certificate).raw.toString('base64'));
  const info = tag('ds:KeyInfo', {}, tag('ds:KeyName', {}, kid), tag('ds:X509Data', {}, data));
  const methods = algorithms.map((algorithm) => tag('md:EncryptionMethod', { Algorithm: algorithm }));
  return tag('md:KeyDescriptor', { use }, info, ...methods);
}

export function entityDescriptor(entityId: string, role: Markup): Markup {
  return tag('md:EntityDescriptor', { 'xmlns:md': NS.metadata, 'xmlns:ds': NS.signature, entityID: entityId }, role);
}
