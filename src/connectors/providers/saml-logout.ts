/** Reads a provider's notice that a user has signed out there (Profiles, section 4.4). Any fault throws `BadXml`. */

import { randomBytes } from 'node:crypto';
import type { Element } from '@xmldom/xmldom';
import type { SamlPeer } from '../../config/saml-provider.js';
import { MINUTE } from '../../config/values.js';
import { REQUEST_LIMITS, type Received, writePost, writeRedirect } from '../../xml/bindings.js';
import { BadXml, parseBounded } from '../../xml/bounded.js';
import { NS, STATUS } from '../../xml/saml-names.js';
import { onlyChild, tag } from '../../xml/xml.js';
import type { Departure, Invitation, SignedOut } from './provider.js';
import { CLOCK_SKEW, checkDestination, checkIssuer, checkTime, instantOf } from './saml-conditions.js';
import { type DecryptionKeys, decrypt } from './saml-decryption.js';
import { lastingName } from './saml-profile.js';
import { covered, type PeerSource } from './saml-signature.js';

const MAX_AGE = 5 * MINUTE;

type Place = Pick<Invitation, 'realm' | 'callbackUrl'>;

async function signedRequest(message: Received, source: PeerSource, { realm }: Place): Promise<Element> {
  const { field, root, xml } = message;
  if (field !== 'SAMLRequest' || root.namespaceURI !== NS.protocol || root.localName !== 'LogoutRequest') {
    throw new BadXml('bad_request', 'The message is not a SAML 2.0 LogoutRequest.');
  }
  if (!message.isSigned) throw new BadXml('unsigned', 'The LogoutRequest is not signed.');
  if (message.binding === 'post') return covered(xml, root, source, realm.name);
  const verify = ({ certificates }: SamlPeer): Element => message.verify(certificates.map(String));
  const held = await source.get();
  try {
    return verify(held);
  } catch {
    return verify(await source.refresh());
  }
}

async function nameIdOf(request: Element, keys: DecryptionKeys): Promise<Element | undefined> {
  const encrypted = onlyChild(request, NS.assertion, 'EncryptedID');
  const plaintext = encrypted && (await decrypt(encrypted, keys, true));
  return onlyChild(plaintext ? parseBounded(plaintext, REQUEST_LIMITS) : request, NS.assertion, 'NameID');
}

function confirm(
  { logout }: SamlPeer,
  request: Element,
  message: Received,
  { realm }: Place,
  ownId: string,
): Departure | undefined {
  if (!logout) return undefined;
  const url = logout.responseUrl ?? logout.url;
  const attributes = {
    'xmlns:samlp': NS.protocol,
    'xmlns:saml': NS.assertion,
    ID: `_${randomBytes(20).toString('hex')}`,
    Version: '2.0',
    IssueInstant: new Date().toISOString(),
    Destination: url,
    InResponseTo: request.getAttribute('ID') ?? undefined,
  };
  const status = tag('samlp:StatusCode', { Value: `${STATUS}Success` });
  return (logout.binding === 'post' ? writePost : writeRedirect)({
    url,
    field: 'SAMLResponse',
    message: tag('samlp:LogoutResponse', attributes, tag('saml:Issuer', {}, ownId), tag('samlp:Status', {}, status)),
    relayState: message.relayState,
    signer: realm.keys.samlSigner(Date.now()),
  });
}

export async function readLogout(
  message: Received,
  source: PeerSource,
  place: Place,
  ownId: string,
  keys: DecryptionKeys,
): Promise<SignedOut> {
  const request = await signedRequest(message, source, place);
  const peer = await source.get();
  checkIssuer(request, peer.entityId);
  checkDestination(request, place.callbackUrl);
  const now = Date.now();
  checkTime(request, now);
  const issuedAt = instantOf(request, 'IssueInstant') ?? 0;
  if (Math.abs(now - issuedAt) > MAX_AGE) {
    throw new BadXml('expired', 'The LogoutRequest was not issued just now. Check both clocks.');
  }
  return {
    outcome: 'signed-out',
    id: request.getAttribute('ID') ?? '',
    subject: lastingName(await nameIdOf(request, keys)),
    before: issuedAt + CLOCK_SKEW,
    departure: confirm(peer, request, message, place, ownId),
  };
}
