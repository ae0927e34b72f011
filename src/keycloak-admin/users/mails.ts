/** Mails that ask a user to do something. */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { name, SECOND } from '../../config/values.js';
import { carriedActions } from '../../keycloak/plan/required-actions.js';
import { integer } from '../../keycloak/read/export-values.js';
import type { Route } from '../../management/route.js';
import { exposesLogin, isRedirectAllowed } from '../../realms/clients/redirects.js';
import { MAX_LIFESPAN, mailActions } from '../../realms/mailing/action-mails.js';
import type { Realm } from '../../realms/realm.js';
import { isAction } from '../../realms/users/actions.js';
import { KeycloakError } from '../errors.js';
import { adminRoute } from '../route.js';
import { USER } from './paths.js';

/** Keycloak's own clients for the account page, which is where a user ends up anyway. */
const ACCOUNT_CLIENTS = ['account', 'account-console'];

const mailQuery = z.object({
  client_id: z.string().optional(),
  redirect_uri: z.string().optional(),
  lifespan: integer
    .pipe(
      z
        .number()
        .min(1)
        .max(MAX_LIFESPAN / SECOND)
        .optional(),
    )
    .optional(),
});

type MailQuery = z.output<typeof mailQuery>;

function refusal(errorMessage: string, reason: string): KeycloakError {
  return new KeycloakError(400, 'invalid_input', reason, { errorMessage });
}

async function returnUrlOf(realm: Realm, { client_id: id, redirect_uri: uri }: MailQuery): Promise<string | undefined> {
  if (uri === undefined && (id === undefined || ACCOUNT_CLIENTS.includes(id))) return undefined;
  if (id === undefined) throw refusal('Client id missing', 'redirect_uri needs client_id.');
  const client = await realm.clients.get(id);
  if (!client) throw refusal("Client doesn't exist", 'The realm has no such client.');
  if (!client.enabled) throw refusal('Client is not enabled', 'The client is disabled.');
  if (uri === undefined) return client.homeUrl;
  if (isRedirectAllowed(client.redirectUris, uri, realm.issuer) && !exposesLogin(client, uri, realm.issuer)) return uri;
  throw refusal('Invalid redirect uri.', 'The client may not send users to that address.');
}

async function send(realm: Realm, userId: string, query: MailQuery, named: string[]): Promise<void> {
  const returnUrl = await returnUrlOf(realm, query);
  const actions = carriedActions(named);
  const unknown = actions.find((action) => !isAction(action));
  if (unknown) throw refusal('Provided invalid required actions', `Ballast has no action "${unknown}".`);
  await mailActions(realm, userId, { actions, returnUrl, lifespan: query.lifespan && query.lifespan * SECOND });
}

function fixedMail(segment: string, action: string): Route {
  return adminRoute({
    method: 'PUT',
    path: `${USER}/${segment}` as typeof USER,
    query: mailQuery,
    handle: ({ realm, params, query }) => send(realm, params.id, query, [action]),
  });
}

export const mailRoutes: Route[] = [
  adminRoute({
    method: 'PUT',
    path: `${USER}/execute-actions-email`,
    query: mailQuery,
    // With no body, the user takes the actions that are required of them already.
    body: z.preprocess((sent) => (sent === null || isDeepStrictEqual(sent, {}) ? [] : sent), z.array(name).max(20)),
    handle: ({ realm, params, query, body }) => send(realm, params.id, query, body),
  }),
  fixedMail('send-verify-email', 'VERIFY_EMAIL'),
  fixedMail('reset-password-email', 'UPDATE_PASSWORD'),
];
