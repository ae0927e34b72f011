/** What all of Ballast's messages share. */

import { MINUTE } from '../config/values.js';
import { randomToken } from '../crypto/secret.js';
import type { Client } from '../realms/clients/clients.js';
import type { Realm } from '../realms/realm.js';
import { NS, STATUS } from '../xml/saml-names.js';
import type { Signer } from '../xml/signature.js';
import { type Markup, tag } from '../xml/xml.js';

export const SAML_PATH = '/protocol/saml';
/** How long a message of Ballast's is good. */
export const MESSAGE_LIFE = 5 * MINUTE;

/** Core, section 3.2.2.2. */
export type Status =
  | { code: 'Success' }
  | {
      code: 'Requester' | 'Responder';
      cause: 'NoPassive' | 'RequestDenied' | 'InvalidNameIDPolicy' | 'UnsupportedBinding' | 'UnknownPrincipal';
      message: string;
    };

export const SUCCESS: Status = { code: 'Success' };

export function endpointOf({ issuer }: Realm): string {
  return issuer + SAML_PATH;
}

/** How a message to this client is signed. */
export function signerOf({ keys, store }: Realm, client: Client | undefined): Signer {
  const key = keys.samlSigner(store.now);
  return { ...key, keyName: client?.saml?.keyName ? key.kid : undefined };
}

/** An XML id cannot start with a digit. */
export function newId(): string {
  return `_${randomToken(21)}`;
}

export function instant(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}

/** An element with an id, a time and an issuer. */
export function issued(
  realm: Realm,
  name: string,
  attributes: Record<string, string | undefined>,
  ...content: (Markup | undefined)[]
): Markup {
  const namespaces = { 'xmlns:samlp': name.startsWith('samlp:') ? NS.protocol : undefined, 'xmlns:saml': NS.assertion };
  const own = { ID: newId(), Version: '2.0', IssueInstant: instant(realm.store.now) };
  return tag(name, { ...namespaces, ...own, ...attributes }, tag('saml:Issuer', {}, realm.issuer), ...content);
}

export function response(
  realm: Realm,
  name: 'samlp:Response' | 'samlp:LogoutResponse',
  to: { url?: string | undefined; requestId?: string | undefined },
  status: Status,
  content?: Markup,
): Markup {
  const refusal = status.code === 'Success' ? undefined : status;
  const cause = refusal && tag('samlp:StatusCode', { Value: STATUS + refusal.cause });
  const code = tag('samlp:StatusCode', { Value: STATUS + status.code }, cause);
  const stated = tag('samlp:Status', {}, code, refusal && tag('samlp:StatusMessage', {}, refusal.message));
  return issued(realm, name, { Destination: to.url, InResponseTo: to.requestId }, stated, content);
}
