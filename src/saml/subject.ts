/** What an app is told of a user: a NameID and attributes. */

import { clientRoleId } from '../config/role-id.js';
import { type SamlClient, USUAL_ATTRIBUTES } from '../config/saml.js';
import { derivedId } from '../crypto/secret.js';
import type { User } from '../realms/kinds/users.js';
import { fullName } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { grantedScopes } from '../realms/sessions/granted-scopes.js';
import type { Participant } from '../realms/sessions/participants.js';
import type { LiveSession } from '../realms/sessions/sessions.js';
import { shownRoles } from '../realms/tokens/claims.js';
import { attributeValues, groupNames } from '../realms/tokens/mappers.js';
import { effectiveRoles } from '../realms/users/account.js';
import { NAME_ID_URIS, NS } from '../xml/saml-names.js';
import { isWritable, type Markup, tag } from '../xml/xml.js';
import type { App, AppClient } from './apps.js';

export type NameId = NonNullable<Participant['nameId']>;
type Attribute = NonNullable<SamlClient['attributes']>[number];

/** Where Keycloak keeps the persistent NameIDs that it has given out. */
const PERSISTENT = 'saml.persistent.name.id.for';

function verifiedEmail({ email }: User): string | undefined {
  return email?.verified ? email.address : undefined;
}

/**
 * Withholds a username that is an unverified address. SAML cannot mark it as unverified, and many apps would trust it
 * as an address.
 */
function usernameOf({ username, email }: User): string | undefined {
  return email?.verified === false && email.address === username ? undefined : username;
}

/**
 * The requested format is used only if the client allows it. Otherwise whoever can edit a request could choose how they
 * are named.
 */
export function nameIdOf(
  realm: Realm,
  { client: { id }, nameIds }: App,
  { user, session }: LiveSession,
  asked: SamlClient['nameId'] | undefined,
): NameId | undefined {
  const format = asked && nameIds.includes(asked) ? asked : nameIds[0];
  const values = {
    // Derived without the master key, so that it stays the same when that key is rotated.
    persistent: () =>
      attributeValues(realm.roleGraph, user, `${PERSISTENT}.${id}`)[0] ||
      attributeValues(realm.roleGraph, user, `${PERSISTENT}.*`)[0] ||
      `G-${derivedId('persistent name id', realm.name, id, user.id)}`,
    transient: () => `G-${derivedId('transient name id', id, session.id)}`,
    email: () => verifiedEmail(user),
    username: () => usernameOf(user),
  };
  const value = values[format]();
  // A name that XML would alter is refused: with a character replaced or trimmed away, it might be another user's.
  return value && isWritable(value) && value === value.trim() ? { value, format: NAME_ID_URIS[format] } : undefined;
}

function rolesOf(realm: Realm, client: AppClient, user: User, isQualified: boolean): string[] {
  const roles = effectiveRoles(realm, user);
  const shown = shownRoles(realm, { client, user, roles, scopes: grantedScopes(realm, client, [], roles) });
  const ofClients = [...shown.byClient].flatMap(([owner, names]) =>
    names.map((name) => (isQualified && owner !== client.id ? clientRoleId(owner, name) : name)),
  );
  return [...shown.realm, ...ofClients].sort();
}

function valuesOf(
  realm: Realm,
  client: AppClient,
  user: User,
  { from, attribute, inherit, value }: Attribute,
): string[] {
  const fields = {
    id: () => [user.id],
    username: () => [usernameOf(user)],
    email: () => [verifiedEmail(user)],
    firstName: () => [user.firstName],
    lastName: () => [user.lastName],
    name: () => [fullName(user)],
    roles: () => rolesOf(realm, client, user, true),
    roleNames: () => rolesOf(realm, client, user, false),
    groups: () =>
      realm.roleGraph
        .groupsOf(user)
        .map((path) => `/${path}`)
        .sort(),
    groupNames: () => groupNames(realm.roleGraph, user).sort(),
  };
  const values = from
    ? fields[from]()
    : attribute === undefined
      ? [value]
      : attributeValues(realm.roleGraph, user, attribute, inherit);
  return [...new Set(values)].filter((text): text is string => Boolean(text));
}

/** OpenSAML gives an app a value with no type as an `XSAny`, where many apps expect an `XSString`. */
function stringValue(text: string): Markup {
  return tag('saml:AttributeValue', { 'xsi:type': 'xs:string' }, text);
}

/** The schema allows no empty statement. */
export function attributeStatement(realm: Realm, client: AppClient, user: User): Markup | undefined {
  const attributes = (client.saml.attributes ?? USUAL_ATTRIBUTES).flatMap((attribute) => {
    const { name, friendlyName, nameFormat, repeated } = attribute;
    const format = `urn:oasis:names:tc:SAML:2.0:attrname-format:${nameFormat}`;
    const write = (...values: Markup[]): Markup =>
      tag('saml:Attribute', { Name: name, FriendlyName: friendlyName, NameFormat: format }, ...values);
    const values = valuesOf(realm, client, user, attribute).map(stringValue);
    return repeated || values.length === 0 ? values.map((value) => write(value)) : write(...values);
  });
  const namespaces = { 'xmlns:xs': NS.schema, 'xmlns:xsi': NS.schemaInstance };
  return attributes.length > 0 ? tag('saml:AttributeStatement', namespaces, ...attributes) : undefined;
}
