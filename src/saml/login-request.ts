import type { Element } from '@xmldom/xmldom';
import { NAME_ID_FORMATS, type SamlClient } from '../config/saml.js';
import { queryOf } from '../http/form.js';
import type { RequestContext } from '../login/request-context.js';
import { MAX_RELAY_STATE_BYTES } from '../xml/bindings.js';
import { BINDINGS, NAME_ID_URIS, NS } from '../xml/saml-names.js';
import { childrenNamed, isTrue, onlyChild } from '../xml/xml.js';
import { assertionUrl, clientByLinkName, loadApp } from './apps.js';
import { type AppRequest, attributeOf, invalid, textOf } from './request.js';

const MAX_HINT_LENGTH = 255;
/** The classes by which apps ask for a second factor. */
const MFA_CLASSES = ['https://refeds.org/profile/mfa', 'http://schemas.microsoft.com/claims/multipleauthn'];

/** All that is kept of a request while its user signs in. */
export interface LoginRequest {
  clientId: string;
  url: string;
  /** Missing if the app did not ask. */
  requestId?: string | undefined;
  relayState?: string | undefined;
  nameId?: SamlClient['nameId'] | undefined;
  isForced?: boolean;
  isPassive?: boolean;
  wantsOtherBinding?: boolean;
  /**
   * Set if the app accepts only a login with a second factor. It is the authentication class by which the app asked.
   */
  mfaClass?: string | undefined;
  username?: string | undefined;
  providerHint?: string | undefined;
}

function hintsOf({ request }: RequestContext, root?: Element): Pick<LoginRequest, 'username' | 'providerHint'> {
  const query = queryOf(request);
  const username = textOf(onlyChild(root, NS.assertion, 'Subject'), 'NameID') ?? query.get('login_hint');
  return {
    username: username?.slice(0, MAX_HINT_LENGTH),
    providerHint: query.get('kc_idp_hint')?.slice(0, MAX_HINT_LENGTH),
  };
}

function mfaClassOf(root: Element): string | undefined {
  const context = onlyChild(root, NS.protocol, 'RequestedAuthnContext');
  const classes = childrenNamed(context, NS.assertion, 'AuthnContextClassRef').map(
    (ref) => ref.textContent?.trim() ?? '',
  );
  return classes.every((name) => MFA_CLASSES.includes(name)) ? classes[0] : undefined;
}

export function readLoginRequest(
  context: RequestContext,
  { app, root, id }: AppRequest,
  relayState?: string,
): LoginRequest {
  const url = attributeOf(root, 'AssertionConsumerServiceURL');
  const format = attributeOf(onlyChild(root, NS.protocol, 'NameIDPolicy'), 'Format');
  // Some apps name the binding of their request here. No response may go by Redirect (Profiles, section 4.1.2).
  const binding = attributeOf(root, 'ProtocolBinding') ?? BINDINGS.post;
  return {
    clientId: app.client.id,
    url: assertionUrl(context.realm, app, { url, index: attributeOf(root, 'AssertionConsumerServiceIndex') }),
    requestId: id,
    relayState,
    nameId: NAME_ID_FORMATS.find((name) => NAME_ID_URIS[name] === format),
    isForced: isTrue(root, 'ForceAuthn'),
    isPassive: isTrue(root, 'IsPassive'),
    wantsOtherBinding: binding !== BINDINGS.post && binding !== BINDINGS.redirect,
    mfaClass: mfaClassOf(root),
    ...hintsOf(context, root),
  };
}

/** A login that starts from a link to Ballast, which the app has not asked for. */
export async function readLink(context: RequestContext): Promise<LoginRequest> {
  const { realm, request } = context;
  const client = await clientByLinkName(realm, (request.params as { name: string }).name);
  const relayState = queryOf(request).get('RelayState') ?? client.saml.relayState;
  if (Buffer.byteLength(relayState ?? '') > MAX_RELAY_STATE_BYTES) {
    throw invalid('bad_binding', `The RelayState is longer than ${MAX_RELAY_STATE_BYTES} bytes.`);
  }
  const url = assertionUrl(realm, await loadApp(context, client), {});
  return { clientId: client.id, url, relayState, ...hintsOf(context) };
}
