/** What an operator does for users who run their own accounts: invites them, and removes a factor that they lost. */

import { z } from 'zod';
import { mailbox } from '../config/mail.js';
import { USER_REFERENCES, userSchema } from '../config/user.js';
import { webUrl } from '../config/values.js';
import { factorName, removeFactor } from '../realms/credentials/factor-types.js';
import { factorsOf } from '../realms/credentials/factors.js';
import { forgiveCodes } from '../realms/credentials/unlock.js';
import { findProvider } from '../realms/federation/providers.js';
import { userKind } from '../realms/kinds/users.js';
import { waitForTurn } from '../realms/limits/realm-turns.js';
import { once } from '../realms/limits/receipts.js';
import { preferredLanguage, writeTo } from '../realms/mailing/outbox.js';
import { translatorIn } from '../realms/realm.js';
import { raiseUserEpoch } from '../realms/revocations/epochs.js';
import { invite } from '../realms/self-service/invitations.js';
import { federatedIdentitiesOf, removeFederatedIdentity } from '../realms/users/federated-identities.js';
import { factorView, federatedIdentityView, showFactor, showFederatedIdentity } from '../realms/users/user-views.js';
import { getUser } from '../realms/users/users.js';
import { Failure } from '../telemetry/errors.js';
import { LANGUAGES } from '../wording/languages.js';
import { withExactNames } from './exact-names.js';
import { repeatableOf } from './input.js';
import { listReply } from './replies.js';
import { type Route, route } from './route.js';

const MAX_INVITEES = 1000;
const IDENTITIES = '/realms/:realm/users/:id/identities';
const FACTORS = '/realms/:realm/users/:id/factors';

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
    method: 'DELETE',
    path: `${IDENTITIES}/:alias`,
    summary: "Remove a link, and end the user's sessions",
    handle: ({ realm, params }) =>
      realm.store.transact(async (transaction) => {
        const user = await transaction.get(userKind, params.id);
        const link =
          user &&
          (await federatedIdentitiesOf(transaction, user)).find(({ identity }) => identity.alias === params.alias);
        if (!user || !link) throw new Failure('not-found', 'unknown_link', 'The user has no link to that provider.');
        await removeFederatedIdentity(transaction, user, link);
        await raiseUserEpoch(transaction, user.id);
        const values = { factor: (await findProvider(realm, params.alias))?.displayName ?? params.alias };
        const language = preferredLanguage(realm, user);
        await writeTo(realm, transaction, user, { topic: 'factorRemoved', language, values });
      }),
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
    method: 'DELETE',
    path: `${FACTORS}/:factorId`,
    summary: "Remove a factor, and end the user's sessions",
    handle: ({ realm, params }) =>
      realm.store.transact(async (transaction) => {
        const user = await transaction.get(userKind, params.id);
        const factor = user && (await factorsOf(transaction, user)).find(({ id }) => id === params.factorId);
        if (!user || !factor) throw new Failure('not-found', 'unknown_factor', 'The user has no such factor.');
        await removeFactor(transaction, user, factor);
        await forgiveCodes(transaction, user.id);
        const language = preferredLanguage(realm, user);
        const values = { factor: factorName(translatorIn(realm, language), factor) };
        await writeTo(realm, transaction, user, { topic: 'factorRemoved', language, values });
      }),
  }),
];
