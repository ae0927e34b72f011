import type { Element } from '@xmldom/xmldom';
import type { SamlProviderSettings } from '../../config/identity-provider.js';
import { mailbox } from '../../config/mail.js';
import { BadXml } from '../../xml/bounded.js';
import { NAME_ID_URIS, NS } from '../../xml/saml-names.js';
import { childrenNamed, onlyChild, plainText } from '../../xml/xml.js';
import type { Asserted } from './provider.js';
import { instantOf } from './saml-conditions.js';

const WS = 'http://schemas.xmlsoap.org/ws/2005/05/identity/claims/';
const MACE = 'urn:mace:dir:attribute-def:';

/** Entra's and AD FS's names, eduPerson's, then those that admins type into Okta and Google. The first found counts. */
const USUAL_NAMES = {
  username: [
    `${WS}upn`,
    `${WS}name`,
    'urn:oid:1.3.6.1.4.1.5923.1.1.1.6',
    `${MACE}eduPersonPrincipalName`,
    'eduPersonPrincipalName',
    'urn:oid:0.9.2342.19200300.100.1.1',
    'uid',
    'username',
    'login',
  ],
  email: [`${WS}emailaddress`, 'urn:oid:0.9.2342.19200300.100.1.3', `${MACE}mail`, 'mail', 'email', 'emailAddress'],
  firstName: [`${WS}givenname`, 'urn:oid:2.5.4.42', `${MACE}givenName`, 'givenName', 'firstName', 'first_name'],
  lastName: [`${WS}surname`, 'urn:oid:2.5.4.4', `${MACE}sn`, 'sn', 'surname', 'lastName', 'last_name'],
};

type Claims = Map<string, string[]>;

/** By `Name`, and by any `FriendlyName` that is no attribute's name. */
function claimsOf(assertion: Element): Claims {
  const [named, friendly]: [Claims, Claims] = [new Map(), new Map()];
  const add = (claims: Claims, name: string | null, values: string[]): void => {
    if (name) claims.set(name, [...(claims.get(name) ?? []), ...values]);
  };
  for (const statement of childrenNamed(assertion, NS.assertion, 'AttributeStatement')) {
    for (const attribute of childrenNamed(statement, NS.assertion, 'Attribute')) {
      // eduPersonTargetedID holds a NameID.
      const values = childrenNamed(attribute, NS.assertion, 'AttributeValue').flatMap(
        (value) => plainText(onlyChild(value, NS.assertion, 'NameID') ?? value) || [],
      );
      add(named, attribute.getAttribute('Name'), values);
      add(friendly, attribute.getAttribute('FriendlyName'), values);
    }
  }
  return new Map([...friendly, ...named]);
}

/** The NameID's value, unless it is transient. It is not trimmed, since that could make two users' ids equal. */
export function lastingName(nameId: Element | undefined): string {
  if (nameId?.getAttribute('Format') === NAME_ID_URIS.transient) {
    const advice = 'Set nameIdFormat to ask for a lasting one, or profile.id to an attribute.';
    throw new BadXml('transient_subject', `The NameID is transient, so it names no account. ${advice}`);
  }
  const value = plainText(nameId);
  if (!value?.trim()) throw new BadXml('no_subject', 'There is no NameID in plain text. Set profile.id.');
  return value;
}

function soleValue(claims: Claims, idAttribute: string): string {
  const [value, another] = claims.get(idAttribute) ?? [];
  if (value?.trim() && another === undefined) return value;
  throw new BadXml('no_subject', `The attribute ${idAttribute}, which profile.id names, must have one value.`);
}

/** @param assertion As its signature covers it. */
export function assertedBy(assertion: Element, profile: SamlProviderSettings['profile'], now: number): Asserted {
  const claims = claimsOf(assertion);
  const nameId = onlyChild(onlyChild(assertion, NS.assertion, 'Subject'), NS.assertion, 'NameID');
  const format = nameId?.getAttribute('Format') || NAME_ID_URIS.username;
  const name = plainText(nameId)?.trim();
  const isUsername = format === NAME_ID_URIS.username || format === NAME_ID_URIS.email;
  // Many providers send an address under whichever format the app has asked for.
  const isAddress = format !== NAME_ID_URIS.transient && mailbox.safeParse(name).success;
  const field = (key: keyof typeof USUAL_NAMES, isInNameId = false): string | undefined => {
    const chosen = profile[key];
    if (chosen !== undefined) return claims.get(chosen)?.[0]?.trim();
    const found = USUAL_NAMES[key].map((usual) => claims.get(usual)?.[0]).find(Boolean);
    return found?.trim() ?? (isInNameId ? name : undefined);
  };
  const authenticatedAt = instantOf(childrenNamed(assertion, NS.assertion, 'AuthnStatement')[0], 'AuthnInstant');
  return {
    subject: profile.id === undefined ? lastingName(nameId) : soleValue(claims, profile.id),
    entityId: plainText(onlyChild(assertion, NS.assertion, 'Issuer'))?.trim(),
    username: field('username', isUsername),
    email: field('email', isAddress),
    // SAML has no standard way to say that an address is verified.
    emailVerified: false,
    firstName: field('firstName'),
    lastName: field('lastName'),
    claims,
    authenticatedAt: authenticatedAt && Math.min(authenticatedAt, now),
  };
}
