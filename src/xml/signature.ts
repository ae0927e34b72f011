/** XML signatures as SAML has them (Core, section 5.4): enveloped, with one reference, to the element around them. */
import { type KeyObject, verify, X509Certificate } from 'node:crypto';
import { createRequire } from 'node:module';
import type { Element } from '@xmldom/xmldom';
import { BadXml } from './bounded.js';
import { NS } from './saml-names.js';
import { childrenNamed, descendants, escapeText, type Markup, onlyChild, parseXml, tag } from './xml.js';

const require = createRequire(import.meta.url);

export const RSA_SHA256 = 'http://www.w3.org/2001/04/xmldsig-more#rsa-sha256';
const EXCLUSIVE = 'http://www.w3.org/2001/10/xml-exc-c14n#';
const ENVELOPED = `${NS.signature}enveloped-signature`;
/** SHA-1 is left out, since an attacker can afford to compute collisions. */
const HASHES = new Map([
  [RSA_SHA256, 'sha256'],
  ['http://www.w3.org/2001/04/xmldsig-more#rsa-sha512', 'sha512'],
]);
const SHA256 = 'http://www.w3.org/2001/04/xmlenc#sha256';
const DIGESTS = [SHA256, 'http://www.w3.org/2001/04/xmlenc#sha512'];
/** The library's own parser skips a tag that has one of these in a name, and reads on. */
const SKIPPED_BY_LIBRARY = /[\u037E\u{10000}-\u{10FFFF}]/u;

export interface Signer {
  privateKey: KeyObject;
  /** In PEM. */
  certificate: string;
  /** Goes into a signature beside the certificate. */
  keyName?: string | undefined;
}

function library(): typeof import('xml-crypto') {
  return require('xml-crypto');
}

/**
 * The library's parser reads these characters as line feeds, which would change the signed text. It keeps a reference.
 * A CDATA section can hold none, so it becomes plain text, as in the signed form. Splitting it would add nodes past the limit.
 */
function withSeparatorsEscaped(xml: string): string {
  const separators = /[\u0085\u2028\u2029]/g;
  if (xml.search(separators) < 0) return xml;
  return xml
    .replace(/<!\[CDATA\[(.*?)]]>/gs, (_, text: string) => text.replace(/[<>&]/g, escapeText))
    .replace(separators, escapeText);
}

export function badSignature(): BadXml {
  return new BadXml('bad_signature', "The signature was not made over this message by one of the sender's keys.");
}

export function wrapped(message: string): BadXml {
  return new BadXml('wrapped_signature', message);
}

function weakSignature(): BadXml {
  return new BadXml('weak_signature', 'The signature must use RSA with SHA-256 or SHA-512.');
}

export function isSignedBy(certificates: string[], algorithm: string, content: string, signature: Buffer): boolean {
  const hash = HASHES.get(algorithm);
  if (!hash) throw weakSignature();
  return certificates.some((pem) => {
    const { publicKey } = new X509Certificate(pem);
    return publicKey.asymmetricKeyType === 'rsa' && verify(hash, Buffer.from(content), publicKey, signature);
  });
}

/** Signs the root, which has an `ID`. The signature goes after its `Issuer`, where the schema wants it. */
export function signXml({ xml }: Markup, { privateKey, certificate, keyName }: Signer): Markup {
  const { SignedXml } = library();
  const name = keyName === undefined ? '' : tag('ds:KeyName', {}, keyName).xml;
  const signature = new SignedXml({
    privateKey,
    publicCert: certificate,
    getKeyInfoContent: (given = {}) => name + SignedXml.getKeyInfoContent(given),
    signatureAlgorithm: RSA_SHA256,
    canonicalizationAlgorithm: EXCLUSIVE,
  });
  signature.addReference({ xpath: '/*', transforms: [ENVELOPED, EXCLUSIVE], digestAlgorithm: SHA256 });
  signature.computeSignature(xml, { prefix: 'ds', location: { reference: '/*/*[1]', action: 'after' } });
  return { xml: withSeparatorsEscaped(signature.getSignedXml()) };
}

export function hasSignature(root: Element): boolean {
  return childrenNamed(root, NS.signature, 'Signature').length > 0;
}

export function usesOnly(methods: Element[], algorithms: string[]): boolean {
  return methods.every((method) => algorithms.includes(method.getAttribute('Algorithm') ?? ''));
}

/** The descendants with this name, except inside a response's assertion, which may have a signature of its own. */
function ownDescendants(element: Element, name: string): Element[] {
  const isResponse = element.namespaceURI === NS.protocol && element.localName === 'Response';
  const assertion = isResponse ? onlyChild(element, NS.assertion, 'Assertion', 'EncryptedAssertion') : undefined;
  const inAssertion = new Set(assertion ? descendants(assertion, name) : []);
  return descendants(element, name).filter((found) => !inAssertion.has(found));
}

/**
 * The signature of `element`, if it has the one form that SAML allows. This is cheap, and checks no key. Further
 * references and transforms are refused, since each would be more work that a stranger can ask for. Elements of those
 * names outside the signature are mere content: the library reads them only below the `SignedInfo` that it is handed.
 * Throws `BadXml`.
 */
export function soleSignature(element: Element): Element {
  const signature = onlyChild(element, NS.signature, 'Signature');
  const info = onlyChild(signature, NS.signature, 'SignedInfo');
  const id = element.getAttribute('ID') ?? '';
  // The library puts the id into an XPath expression, between quotes.
  const isOwn = /^[^'"]+$/.test(id) && onlyChild(info, NS.signature, 'Reference')?.getAttribute('URI') === `#${id}`;
  const [first, ...others] = signature ? descendants(signature, 'Transform') : [];
  const isEnveloped = first?.getAttribute('Algorithm') === ENVELOPED && others.length <= 1;
  const isSole =
    signature && ownDescendants(element, 'Signature').length === 1 && descendants(signature, 'Reference').length === 1;
  if (!signature || !isOwn || !isEnveloped || !isSole) {
    throw wrapped('A message or an assertion must have one signature, which covers the whole of it.');
  }
  const isStrong =
    onlyChild(info, NS.signature, 'SignatureMethod') !== undefined &&
    usesOnly(descendants(signature, 'SignatureMethod'), [...HASHES.keys()]) &&
    usesOnly(descendants(signature, 'DigestMethod'), DIGESTS);
  if (!isStrong) throw weakSignature();
  return signature;
}

/** Whether the library could read the document around `element` otherwise than Ballast does. */
function isAmbiguous(element: Element): boolean {
  const all = [...(element.ownerDocument?.getElementsByTagName('*') ?? [])];
  const id = element.getAttribute('ID');
  // A wrapping attack needs a second element that can be taken for the signed one, by its name or by its id.
  const isLookAlike = (other: Element): boolean =>
    other !== element && (other.localName === element.localName || other.getAttribute('ID') === id);
  const hasRareName = ({ tagName, attributes }: Element): boolean =>
    [tagName, ...[...attributes].map(({ name }) => name)].some((name) => SKIPPED_BY_LIBRARY.test(name));
  return all.some((other) => isLookAlike(other) || hasRareName(other));
}

/**
 * The bytes that the signature of `element` covers, if one of the certificates made it. A key inside the message counts
 * for nothing. This is the costly part of `verifiedElement`, which a caller with large documents runs in a thread.
 *
 * @param xml The document that `element` was parsed from.
 */
export function signedBytes(xml: string, element: Element, certificates: string[]): string | undefined {
  // The library takes one key, and would read the document again for each. These algorithms try all keys in one reading.
  const check = new (library().SignedXml)({ publicCert: 'unused', getCertFromKeyInfo: () => null });
  const algorithms = [...HASHES.keys()].map((name) => [
    name,
    class {
      getAlgorithmName = (): string => name;
      verifySignature = (content: string, _key: unknown, value: string): boolean =>
        isSignedBy(certificates, name, content, Buffer.from(value, 'base64'));
    },
  ]);
  check.SignatureAlgorithms = Object.fromEntries(algorithms);
  try {
    check.loadSignature(soleSignature(element) as unknown as Parameters<typeof check.loadSignature>[0]);
    return !isAmbiguous(element) && check.checkSignature(withSeparatorsEscaped(xml))
      ? check.getSignedReferences()[0]
      : undefined;
  } catch {
    // The library's messages quote the input, so they must not reach a page or the log.
    return undefined;
  }
}

/** Parses what `signedBytes` gave for `element`. Callers read only this copy, so nothing unsigned can reach them. */
export function parseSigned(bytes: string | undefined, element: Element): Element {
  const signed = parseXml(bytes ?? '');
  const isSame =
    signed?.namespaceURI === element.namespaceURI &&
    signed.localName === element.localName &&
    signed.getAttribute('ID') === element.getAttribute('ID');
  if (!isSame) throw badSignature();
  return signed;
}

/** `element` as a signature by one of the certificates covers it. Throws `BadXml`. */
export function verifiedElement(xml: string, element: Element, certificates: string[]): Element {
  // Says what is wrong with the signature's form, which `signedBytes` does not.
  soleSignature(element);
  return parseSigned(signedBytes(xml, element, certificates), element);
}
