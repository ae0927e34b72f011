/**
 * Pushed authorization requests (RFC 9126). A `request_uri` is sealed, not stored, so any site can open it at once.
 * It is spent when the app gets its answer, so a preview or a reload does not use it up.
 */
import type { FastifyReply } from 'fastify';
import { DAY, MINUTE, SECOND } from '../config/values.js';
import { Sealer } from '../crypto/sealer.js';
import { randomToken } from '../crypto/secret.js';
import { flowUrl, newFlow, PATHS } from '../login/flow.js';
import type { RequestContext } from '../login/request-context.js';
import { isSpent, mayBeSpentHere, spend } from '../realms/limits/receipts.js';
import type { Realm } from '../realms/realm.js';
import { readRecipient, readRequest, withShortHint } from './authorization-request.js';
import { authenticateClient } from './client-authentication.js';
import { invalidRequest, OAuthError } from './oauth-error.js';
import { Parameters } from './parameters.js';

const PREFIX = 'urn:ietf:params:oauth:request_uri:';
const OPEN_WITHIN = MINUTE;
const FINISH_WITHIN = DAY;
const CREDENTIALS = ['client_secret', 'client_assertion', 'client_assertion_type'];
/** The parameter that holds a `Push` while the request travels in sealed flows. A browser cannot set it. */
const PUSH = 'ballast_push';

export interface Push {
  id: string;
  at: number;
  home?: string | undefined;
}

function requestSealer(realm: Realm): Sealer<string> {
  return new Sealer(realm.masterKey, 'pushed request');
}

function unusable(): OAuthError {
  return new OAuthError(
    'invalid_request_uri',
    "The request_uri has expired, was already used, or is not this app's. Start again from the app.",
  );
}

export function pushOf(parameters: Parameters): Push | undefined {
  const text = parameters.optional(PUSH);
  return text === undefined ? undefined : JSON.parse(text);
}

export async function pushEndpoint(context: RequestContext): Promise<{ request_uri: string; expires_in: number }> {
  const { realm, request, reply } = context;
  const sent = Parameters.of(request);
  const client = await authenticateClient(context, sent);
  if (sent.optional('request_uri')) throw invalidRequest('A pushed request cannot have a request_uri.');
  const push: Push = { id: `pushed/${randomToken(16)}`, at: realm.store.now, home: realm.store.site };
  const parameters = CREDENTIALS.reduce((kept, name) => kept.with(name, undefined), sent)
    .with('client_id', client.id)
    .with(PUSH, JSON.stringify(push));
  try {
    await readRecipient(realm, parameters, undefined);
  } catch (error) {
    throw error instanceof OAuthError ? invalidRequest(error.message) : error;
  }
  const asked = await readRequest(realm, client, parameters);
  reply.status(201);
  const sealed = requestSealer(realm).seal(realm.name, withShortHint(parameters, asked).toString());
  return { request_uri: PREFIX + sealed, expires_in: OPEN_WITHIN / SECOND };
}

/** Removes the parameter that marks a request as pushed, so that a browser cannot forge it. */
export function asUnpushed(parameters: Parameters): Parameters {
  return parameters.with(PUSH, undefined);
}

export function namesPushedRequest(parameters: Parameters): boolean {
  return parameters.unlessRepeated('request_uri')?.startsWith(PREFIX) ?? false;
}

/**
 * Redirects to an address that still works after the `request_uri` has expired. From there on, only the pushed
 * parameters count.
 */
export function openPushedRequest(context: RequestContext, sent: Parameters): FastifyReply {
  const { realm, reply } = context;
  const request = requestSealer(realm).open(realm.name, sent.required('request_uri').slice(PREFIX.length)) ?? '';
  const parameters = new Parameters(new URLSearchParams(request));
  const push = pushOf(parameters);
  if (!push || push.at + OPEN_WITHIN <= realm.store.now) throw unusable();
  if (parameters.optional('client_id') !== sent.required('client_id')) throw unusable();
  const url = new URL(flowUrl(realm, PATHS.login, newFlow(context, { returnTo: { protocol: 'oidc', request } })));
  const languages = parameters.unlessRepeated('ui_locales');
  if (languages) url.searchParams.set('ui_locales', languages.slice(0, 100));
  return reply.redirect(url.href, 303);
}

export async function requireUnspent({ store }: Realm, { id, at }: Push): Promise<void> {
  if (at + FINISH_WITHIN <= store.now || (await isSpent(store, id))) throw unusable();
}

export async function spendPush(realm: Realm, { id, at, home }: Push): Promise<void> {
  const expiresAt = at + FINISH_WITHIN;
  const isFirstUse =
    (await mayBeSpentHere(realm, { id, home, expiresAt })) &&
    (await realm.store.transact((transaction) => spend(transaction, id, expiresAt)));
  if (!isFirstUse) throw unusable();
}
