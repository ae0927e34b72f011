/** From a posted Response to the one assertion that the provider has signed. Whatever is wrong throws `BadXml`. */

import type { Element } from '@xmldom/xmldom';
import type { Realm } from '../../realms/realm.js';
import { RESPONSE_LIMITS, type Received } from '../../xml/bindings.js';
import { BadXml, parseBounded } from '../../xml/bounded.js';
import { NS, STATUS } from '../../xml/saml-names.js';
import { hasSignature, wrapped } from '../../xml/signature.js';
import { descendants, onlyChild } from '../../xml/xml.js';
import { checkAssertion, checkEnvelope, type Expected } from './saml-conditions.js';
import { type DecryptionKeys, decrypt } from './saml-decryption.js';
import { covered, type PeerSource } from './saml-signature.js';

/** Only these are repeated in the log, since a stranger may have written the status. */
const KNOWN_FAILURES = [
  'AuthnFailed',
  'InvalidNameIDPolicy',
  'NoAuthnContext',
  'RequestDenied',
  'RequestUnsupported',
  'UnknownPrincipal',
  'UnsupportedBinding',
  'Requester',
  'Responder',
  'VersionMismatch',
];

function failureOf(response: Element): string | undefined {
  const outer = onlyChild(onlyChild(response, NS.protocol, 'Status'), NS.protocol, 'StatusCode');
  if (!outer) throw new BadXml('bad_response', 'The response has no status.');
  if (outer.getAttribute('Value') === `${STATUS}Success`) return undefined;
  const codes = [outer, onlyChild(outer, NS.protocol, 'StatusCode')].map((code) => code?.getAttribute('Value'));
  return `The provider answered ${KNOWN_FAILURES.find((name) => codes.includes(STATUS + name)) ?? 'with a failure'}.`;
}

/** Every wrapping attack needs a second assertion or response, or a signature out of its place. */
function soleAssertion(parent: Element): Element | undefined {
  const [assertion, another] = ['Assertion', 'EncryptedAssertion'].flatMap((name) => descendants(parent, name));
  const isInPlace = !assertion || (assertion.parentNode === parent && assertion.namespaceURI === NS.assertion);
  if (another || !isInPlace || descendants(parent, 'Response').length > 0) {
    throw wrapped('A response must hold one assertion, directly, and no other response.');
  }
  if (descendants(parent, 'Signature').some(({ parentNode }) => parentNode !== parent && parentNode !== assertion)) {
    throw wrapped('A signature must be a child of the response or of its assertion.');
  }
  return assertion;
}

/** @param isSigned Whether `response` is what a signature covers. If not, the assertion needs one of its own. */
async function signedAssertion(
  { xml, response, isSigned }: { xml: string; response: Element; isSigned: boolean },
  source: PeerSource,
  realm: Realm,
  keys: DecryptionKeys,
): Promise<Element> {
  let document = xml;
  let assertion = soleAssertion(response);
  if (assertion?.localName === 'EncryptedAssertion') {
    document = await decrypt(assertion, keys, isSigned);
    assertion = soleAssertion(parseBounded(document, RESPONSE_LIMITS));
  }
  if (assertion?.localName !== 'Assertion') throw new BadXml('bad_response', 'The response has no assertion.');
  if (isSigned) return assertion;
  if (!hasSignature(assertion)) throw new BadXml('unsigned', 'Neither the response nor its assertion is signed.');
  return covered(document, assertion, source, realm.name);
}

export async function readResponse(
  { field, xml, root, isSigned }: Received,
  source: PeerSource,
  realm: Realm,
  keys: DecryptionKeys,
  expected: Expected,
): Promise<{ assertion: Element } | { declined: string }> {
  if (field !== 'SAMLResponse' || root.namespaceURI !== NS.protocol || root.localName !== 'Response') {
    throw new BadXml('bad_response', 'The message is not a SAML 2.0 Response.');
  }
  soleAssertion(root);
  // An unsigned response is not trusted: its fields outside the assertion are read only for reasons to refuse it.
  const response = isSigned ? await covered(xml, root, source, realm.name) : root;
  const { entityId } = await source.get();
  checkEnvelope(response, isSigned, entityId, expected);
  const declined = failureOf(response);
  if (declined) return { declined };
  const assertion = await signedAssertion({ xml, response, isSigned }, source, realm, keys);
  checkAssertion(assertion, isSigned, entityId, expected);
  return { assertion };
}
