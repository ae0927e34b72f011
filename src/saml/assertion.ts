/** An assertion as the Web Browser SSO profile has it (Profiles, section 4.1.4.2). */

import { promisify } from 'node:util';
import type { EncryptionAlgorithm } from 'xml-encryption';
import { MINUTE } from '../config/values.js';
import type { Realm } from '../realms/realm.js';
import { type SignedIn, sessionEnd } from '../realms/sessions/sessions.js';
import { Failure } from '../telemetry/errors.js';
import { BEARER } from '../xml/saml-names.js';
import { signXml } from '../xml/signature.js';
import { type Markup, tag } from '../xml/xml.js';
import type { App } from './apps.js';
import type { LoginRequest } from './login-request.js';
import { instant, issued, MESSAGE_LIFE, signerOf } from './messages.js';
import { attributeStatement, type NameId } from './subject.js';

const CLASSES = 'urn:oasis:names:tc:SAML:2.0:ac:classes:';
/** For an app whose clock is behind. */
const HEAD_START = MINUTE;

export interface Assertion {
  request: LoginRequest;
  signedIn: SignedIn;
  nameId: NameId;
}

export function nameIdTag({ value, format }: NameId): Markup {
  return tag('saml:NameID', { Format: format }, value);
}

function authnStatement(realm: Realm, { request, signedIn: { session, assurance } }: Assertion): Markup {
  const usual = CLASSES + (assurance.methods.includes('pwd') ? 'PasswordProtectedTransport' : 'unspecified');
  return tag(
    'saml:AuthnStatement',
    {
      AuthnInstant: instant(assurance.at),
      SessionIndex: session.id,
      // The idle end, and not the latest possible one. Once the session has idled out here, no logout could reach the
      // app.
      SessionNotOnOrAfter: instant(sessionEnd(realm, session)),
    },
    tag('saml:AuthnContext', {}, tag('saml:AuthnContextClassRef', {}, request.mfaClass ?? usual)),
  );
}

function plainAssertion(realm: Realm, app: App, assertion: Assertion): Markup {
  const { request, signedIn, nameId } = assertion;
  const { now } = realm.store;
  const end = instant(now + (app.client.saml.assertionTtl ?? MESSAGE_LIFE));
  const terms = tag('saml:SubjectConfirmationData', {
    InResponseTo: request.requestId,
    NotOnOrAfter: end,
    Recipient: request.url,
  });
  const audience = tag('saml:AudienceRestriction', {}, tag('saml:Audience', {}, app.entityId));
  return issued(
    realm,
    'saml:Assertion',
    {},
    tag('saml:Subject', {}, nameIdTag(nameId), tag('saml:SubjectConfirmation', { Method: BEARER }, terms)),
    tag('saml:Conditions', { NotBefore: instant(now - HEAD_START), NotOnOrAfter: end }, audience),
    authnStatement(realm, assertion),
    attributeStatement(realm, app.client, signedIn.user),
  );
}

async function encrypted({ client, encryptionCertificate: pem, cipher }: App, { xml }: Markup): Promise<Markup> {
  if (!pem)
    throw new Failure('unavailable', 'no_encryption_key', `The app ${client.id} has no RSA key to encrypt for.`);
  const { encrypt } = (await import('xml-encryption')).default;
  const family = cipher.endsWith('gcm') ? 'http://www.w3.org/2009/xmlenc11' : 'http://www.w3.org/2001/04/xmlenc';
  const data = await promisify(encrypt)(xml, {
    rsa_pub: pem,
    pem,
    encryptionAlgorithm: `${family}#${cipher}` as EncryptionAlgorithm,
    keyEncryptionAlgorithm: 'http://www.w3.org/2001/04/xmlenc#rsa-oaep-mgf1p',
    // CBC is used only for an app that asks for it.
    disallowEncryptionWithInsecureAlgorithm: false,
    warnInsecureAlgorithm: false,
  });
  return tag('saml:EncryptedAssertion', {}, { xml: data.trim() });
}

export async function writeAssertion(realm: Realm, app: App, assertion: Assertion): Promise<Markup> {
  const { sign, encrypt } = app.client.saml;
  const plain = plainAssertion(realm, app, assertion);
  const signed = sign === 'response' ? plain : signXml(plain, signerOf(realm, app.client));
  return encrypt ? encrypted(app, signed) : signed;
}
