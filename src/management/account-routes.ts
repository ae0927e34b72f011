/** What an operator does for users who run their own accounts: mails them links, and changes how they sign in. */

import { z } from 'zod';
import { mailbox } from '../config/mail.js';
import { ACTIONS, USER_REFERENCES, userSchema } from '../config/user.js';
import { duration, label, name, SECOND, timestamp, webUrl } from '../config/values.js';
import { time } from '../http/reply-fields.js';
import { shownScopes } from '../login/scope-texts.js';
import { factorsOf } from '../realms/credentials/factors.js';
import { waitForTurn } from '../realms/limits/realm-turns.js';
import { once } from '../realms/limits/receipts.js';
import { MAX_LIFESPAN, mailActions } from '../realms/mailing/action-mails.js';
import { invite } from '../realms/self-service/invitations.js';
import { giveIdentity, labelFactor, takeFactor, takeIdentity, takePassword } from '../realms/self-service/ways-in.js';
import { endLastingAccess, lastingAccessOf } from '../realms/sessions/lasting-access.js';
import { federatedIdentitiesOf, MAX_SUBJECT_LENGTH } from '../realms/users/federated-identities.js';
import { factorView, federatedIdentityView, showFactor, showFederatedIdentity } from '../realms/users/user-views.js';
import { getUser } from '../realms/users/users.js';
import { Failure } from '../telemetry/errors.js';
import { LANGUAGES } from '../wording/languages.js';
import { withExactNames } from './exact-names.js';
import { repeatableOf } from './input.js';
import { listReply } from './replies.js';
import { type Route, route } from './route.js';

const MAX_INVITEES = 1000;
const USER = '/realms/:realm/users/:id';
const IDENTITIES = `${USER}/identities` as const;
const FACTORS = `${USER}/factors` as const;

const invitee = userSchema
  .omit({ password: true, emailVerified: true, enabled: true })
  .partial({ username: true })
  .extend({ email: mailbox });

const invitations = z.strictObject({
  users: z.array(invitee).min(1).max(MAX_INVITEES),
  language: z.enum(LANGUAGES).optional(),
  returnUrl: webUrl.optional(),
});

const invited = z.object({
  email: z.string(),
  invited: z.boolean(),
  id: z.string().optional(),
  code: z.string().optional(),
  detail: z.string().optional(),
});

const actionMail = z.strictObject({
  actions: z.array(z.enum(ACTIONS)).max(20).describe('They become required once the user follows the link.'),
  returnUrl: webUrl.optional(),
  lifespan: duration(SECOND, MAX_LIFESPAN).optional().describe('How long the link works. Left out: 12 hours.'),
});

const consentView = z.object({
  clientId: z.string(),
  scopes: z.array(z.string()).describe('What the user has allowed.'),
  givenAt: time.nullable().describe('Null if the app has offline tokens, and needs no consent.'),
  offlineSessions: z.int(),
});

export const accountRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/realms/:realm/invitations',
    summary: 'Make users, and mail each an invitation',
    body: invitations,
    example: { users: [{ email: 'grace@example.com', firstName: 'Grace' }] },
    reply: listReply(invited),
    idempotent: true,
    async handle({ realm, body: { users, ...options }, request }) {
      if (!realm.mail) throw new Failure('conflict', 'no_mail', 'Invitations need a mail server. Set "mail".');
      const items: z.input<typeof invited>[] = [];
      const repeatable = repeatableOf(request);
      for (const [index, parsed] of users.entries()) {
        const user = withExactNames(
          realm,
          USER_REFERENCES,
          parsed,
          (request.body as { users: unknown[] }).users[index],
        );
        // A refused invitation commits nothing, so on SQLite it would not yield.
        await waitForTurn(realm.name);
        const part = repeatable && { key: `${repeatable.key}/${index}`, request: JSON.stringify([user, options]) };
        try {
          const id = await realm.store.transact((transaction) =>
            once(realm, transaction, part, async () => (await invite(realm, transaction, user, options)).id),
          );
          items.push({ email: user.email, invited: true, id });
        } catch (error) {
          if (!(error instanceof Failure) || error.kind === 'unavailable') throw error;
          items.push({ email: user.email, invited: false, code: error.code, detail: error.message });
        }
      }
      return { items, next: null };
    },
  }),
  route({
    method: 'POST',
    path: `${USER}/action-mails`,
    summary: 'Mail a user a link with which they take some actions',
    body: actionMail,
    example: { actions: ['UPDATE_PASSWORD'] },
    handle: ({ realm, params, body }) => mailActions(realm, params.id, body),
  }),
  route({
    method: 'DELETE',
    path: `${USER}/password`,
    summary: "Remove a user's password, and end their sessions",
    handle: ({ realm, params }) => takePassword(realm, params.id),
  }),
  route({
    method: 'GET',
    path: IDENTITIES,
    summary: "List a user's links to identity providers",
    reply: listReply(federatedIdentityView),
    async handle({ realm, params }) {
      const links = await federatedIdentitiesOf(realm.store, await getUser(realm, params.id));
      return { items: links.map(showFederatedIdentity), next: null };
    },
  }),
  route({
    method: 'PUT',
    path: `${IDENTITIES}/:alias`,
    summary: 'Link a user to their identity at a provider',
    body: z.strictObject({ subject: z.string().min(1).max(MAX_SUBJECT_LENGTH), username: label.optional() }),
    example: { subject: '248289761001' },
    handle: ({ realm, params, body }) => giveIdentity(realm, { ...body, userId: params.id, alias: params.alias }),
  }),
  route({
    method: 'DELETE',
    path: `${IDENTITIES}/:alias`,
    summary: "Remove a link, and end the user's sessions",
    handle: ({ realm, params }) => takeIdentity(realm, params.id, params.alias),
  }),
  route({
    method: 'GET',
    path: FACTORS,
    summary: "List a user's second factors and passkeys",
    reply: listReply(factorView),
    async handle({ realm, params }) {
      const factors = await factorsOf(realm.store, await getUser(realm, params.id));
      return { items: factors.map(showFactor), next: null };
    },
  }),
  route({
    method: 'PATCH',
    path: `${FACTORS}/:factorId`,
    summary: "Change a factor's label",
    body: z.strictObject({ label: name }),
    example: { label: 'Work phone' },
    handle: ({ realm, params, body }) => labelFactor(realm, params.id, params.factorId, body.label),
  }),
  route({
    method: 'DELETE',
    path: `${FACTORS}/:factorId`,
    summary: "Remove a factor, and end the user's sessions",
    handle: ({ realm, params }) => takeFactor(realm, params.id, params.factorId),
  }),
  route({
    method: 'GET',
    path: `${USER}/consents`,
    summary: "List the apps that have a user's consent, or an offline token",
    reply: listReply(consentView),
    async handle({ realm, params }) {
      const all = await lastingAccessOf(realm, await getUser(realm, params.id));
      const items = all.map(({ clientId, consent, offlineSessions }) => ({
        clientId,
        scopes: consent ? shownScopes(consent) : [],
        givenAt: consent ? timestamp(consent.at) : null,
        offlineSessions: offlineSessions.length,
      }));
      return { items, next: null };
    },
  }),
  route({
    method: 'DELETE',
    path: `${USER}/consents/:clientId`,
    summary: "Withdraw a user's consent, and end the app's offline tokens",
    handle: async ({ realm, params }) => endLastingAccess(realm, await getUser(realm, params.id), params.clientId),
  }),
];
