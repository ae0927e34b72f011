/** Reads the SAML metadata of an app or of an identity provider. Throws `BadXml`. */
import { X509Certificate } from 'node:crypto';
import type { Element } from '@xmldom/xmldom';
import { BadXml, parseBounded, type XmlLimits } from './bounded.js';
import { BINDINGS, type Binding, NS } from './saml-names.js';
import { childrenNamed, isTrue } from './xml.js';

const LIMITS: XmlLimits = { bytes: 256 * 1024, nodes: 5000, comments: true };
const MAX_CERTIFICATES = 20;

export interface Endpoint {
  binding: Binding;
  url: string;
  /** Where responses go, if that is another address. */
  responseUrl?: string | undefined;
  index?: string | undefined;
}

interface Metadata {
  entityId: string;
  /** In PEM. */
  signingCertificates: string[];
  encryptionCertificates: string[];
  logoutServices: Endpoint[];
  nameIdFormats: string[];
}

export interface SpMetadata extends Metadata {
  /** Those that take the POST binding, the default first. */
  assertionServices: Endpoint[];
  signsRequests: boolean;
  /** The URIs of the ciphers that it lists. */
  encryptionMethods: string[];
}

export interface IdpMetadata extends Metadata {
  signOnServices: Endpoint[];
  wantsSignedRequests: boolean;
}

function bad(message: string): BadXml {
  return new BadXml('bad_metadata', `The metadata ${message}.`);
}

function findRole(xml: string, name: string, wanted: string | undefined): { role: Element; entityId: string } {
  const root = parseBounded(xml, LIMITS);
  const all =
    root.localName === 'EntitiesDescriptor' ? root.getElementsByTagNameNS(NS.metadata, 'EntityDescriptor') : [root];
  const found = [...all].flatMap((entity) =>
    childrenNamed(entity, NS.metadata, name)
      .filter((role) => role.getAttribute('protocolSupportEnumeration')?.includes(NS.protocol))
      .map((role) => ({ role, entityId: entity.getAttribute('entityID')?.trim() ?? '' })),
  );
  if (found.length === 0) throw bad(`has no ${name} for SAML 2.0`);
  const chosen = found.length === 1 ? found[0] : found.find(({ entityId }) => entityId === wanted);
  if (!chosen) throw bad('describes several entities, and entityId names none of them');
  if (chosen.entityId === '' || chosen.entityId.length > 1024) throw bad('needs an entityID of up to 1024 characters');
  return chosen;
}

/** A key with no `use` is for both (Metadata, section 2.4.1.1). */
function keysFor(role: Element, use: 'signing' | 'encryption'): Element[] {
  return childrenNamed(role, NS.metadata, 'KeyDescriptor').filter((key) => (key.getAttribute('use') || use) === use);
}

function certificatesIn(keys: Element[]): string[] {
  // Only each descriptor's first certificate. Any further one is its issuer's, whose key must not pass for the
  // entity's.
  const elements = keys.flatMap((key) => key.getElementsByTagNameNS(NS.signature, 'X509Certificate')[0] ?? []);
  if (elements.length > MAX_CERTIFICATES) throw bad(`has more than ${MAX_CERTIFICATES} certificates`);
  try {
    const pems = elements.map(({ textContent }) => new X509Certificate(Buffer.from(textContent ?? '', 'base64')));
    return [...new Set(pems.map(String))];
  } catch {
    throw bad('has a certificate that cannot be read');
  }
}

function webUrl(text: string | null): string {
  const url = text?.trim() ?? '';
  if (!/^https?:\/\/[^\s#]{1,2040}$/i.test(url) || !URL.canParse(url)) {
    throw bad('has a location that is not an http:// or https:// address');
  }
  return url;
}

function endpoints(role: Element, name: string): Endpoint[] {
  const rank = (service: Element): number =>
    isTrue(service, 'isDefault') ? 0 : service.hasAttribute('isDefault') ? 2 : 1;
  const services = childrenNamed(role, NS.metadata, name).sort((first, second) => rank(first) - rank(second));
  return services.flatMap((service) => {
    const binding = (Object.keys(BINDINGS) as Binding[]).find(
      (key) => BINDINGS[key] === service.getAttribute('Binding'),
    );
    if (!binding) return [];
    const response = service.getAttribute('ResponseLocation');
    return {
      binding,
      url: webUrl(service.getAttribute('Location')),
      responseUrl: response ? webUrl(response) : undefined,
      index: service.getAttribute('index') ?? undefined,
    };
  });
}

function shared(role: Element, entityId: string): Metadata {
  return {
    entityId,
    signingCertificates: certificatesIn(keysFor(role, 'signing')),
    encryptionCertificates: certificatesIn(keysFor(role, 'encryption')),
    logoutServices: endpoints(role, 'SingleLogoutService'),
    nameIdFormats: childrenNamed(role, NS.metadata, 'NameIDFormat').map((format) => format.textContent?.trim() ?? ''),
  };
}

/** @param wanted The entity to take, if the document describes several. */
export function readSpMetadata(xml: string, wanted?: string): SpMetadata {
  const { role, entityId } = findRole(xml, 'SPSSODescriptor', wanted);
  const assertionServices = endpoints(role, 'AssertionConsumerService').filter(({ binding }) => binding === 'post');
  if (assertionServices.length === 0) throw bad('has no AssertionConsumerService for the POST binding');
  const methods = keysFor(role, 'encryption').flatMap((key) => childrenNamed(key, NS.metadata, 'EncryptionMethod'));
  return {
    ...shared(role, entityId),
    assertionServices,
    signsRequests: isTrue(role, 'AuthnRequestsSigned'),
    encryptionMethods: methods.map((method) => method.getAttribute('Algorithm') ?? ''),
  };
}

/** @param wanted The entity to take, if the document describes several. */
export function readIdpMetadata(xml: string, wanted?: string): IdpMetadata {
  const { role, entityId } = findRole(xml, 'IDPSSODescriptor', wanted);
  const signOnServices = endpoints(role, 'SingleSignOnService').filter(({ binding }) => binding !== 'soap');
  if (signOnServices.length === 0) throw bad('has no SingleSignOnService for the Redirect or the POST binding');
  return { ...shared(role, entityId), signOnServices, wantsSignedRequests: isTrue(role, 'WantAuthnRequestsSigned') };
}
