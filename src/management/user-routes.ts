import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { ACTIONS, attribute, email, userSchema } from '../config/user.js';
import { label, name, timestamp } from '../config/values.js';
import { time } from '../http/reply-fields.js';
import { forgiveAll, lockedUntil } from '../realms/credentials/lockout.js';
import type { User } from '../realms/kinds/users.js';
import { endSession, findLiveSession, listSessions, raiseUserEpoch } from '../realms/sessions/sessions.js';
import { listNamesakes, listUsers } from '../realms/users/user-list.js';
import { sessionView, showSession, showUser, userView } from '../realms/users/user-views.js';
import { createUser, deleteUser, getUser, updateUser } from '../realms/users/users.js';
import { mapPage } from '../store/queries/page.js';
import { Failure } from '../telemetry/errors.js';
import { listOf, pageQuery, repeatableOf } from './input.js';
import { API_PREFIX } from './openapi.js';
import { listReply } from './replies.js';
import { type Route, route } from './route.js';
import { requireVersion, withVersion } from './versions.js';

const USERS = '/realms/:realm/users';

const usersQuery = pageQuery.extend({ username: label.optional(), email: label.optional(), search: label.optional() });

const userChanges = userSchema
  .extend({
    email: email.nullable(),
    firstName: label.nullable(),
    lastName: label.nullable(),
    attributes: z.record(name, attribute.nullable()).nullable(),
    // A user may keep values that an import brought, and that could not be added.
    requiredActions: z
      .array(name)
      .max(20)
      .describe(`Any that the user has, and any of ${ACTIONS.join(', ')}.`),
    secondFactors: z.array(name).max(20),
  })
  .partial();

function versionOf(user: User): object {
  return [showUser(user), user.password?.setAt];
}

function showWithVersion(reply: FastifyReply, user: User): z.output<typeof userView> {
  withVersion(reply, versionOf(user));
  return showUser(user);
}

export const userRoutes: Route[] = [
  route({
    method: 'GET',
    path: USERS,
    summary: 'List or search users',
    query: usersQuery,
    reply: listReply(userView),
    async handle({ realm, query: { limit, cursor, ...filter } }) {
      const users = await listUsers(realm, filter, cursor, limit + 1);
      const page = listOf(mapPage(users, showUser), limit, (user) => user.username);
      if (page.next === null) return page;
      // Two sites may have given out the last name. The next page begins after it, so this one must have all who claim it.
      const username = page.items.at(-1)?.username;
      const namesakes = await listNamesakes(realm, { ...filter, username });
      return {
        ...page,
        items: [...page.items.filter((user) => user.username !== username), ...namesakes.map(showUser)],
      };
    },
  }),
  route({
    method: 'POST',
    path: USERS,
    summary: 'Make a user',
    body: userSchema,
    example: { username: 'grace', email: 'grace@example.org', attributes: { team: 'web' } },
    reply: userView,
    creates: true,
    versioned: true,
    async handle({ realm, body, request, reply }) {
      const user = await createUser(realm, body, { repeatable: repeatableOf(request) });
      reply.header('location', `${API_PREFIX}/realms/${encodeURIComponent(realm.name)}/users/${user.id}`);
      return showWithVersion(reply, user);
    },
  }),
  route({
    method: 'GET',
    path: `${USERS}/:id`,
    summary: 'Show a user',
    reply: userView,
    versioned: true,
    handle: async ({ realm, params, reply }) => showWithVersion(reply, await getUser(realm, params.id)),
  }),
  route({
    method: 'PATCH',
    path: `${USERS}/:id`,
    summary: 'Change, disable or enable a user',
    body: userChanges,
    reply: userView,
    versioned: true,
    async handle({ realm, params, body, request, reply }) {
      const user = await updateUser(realm, params.id, body, (before) => requireVersion(request, versionOf(before)));
      return showWithVersion(reply, user);
    },
  }),
  route({
    method: 'DELETE',
    path: `${USERS}/:id`,
    summary: 'Delete a user',
    versioned: true,
    handle: ({ realm, params, request }) =>
      realm.store.transact(async (transaction) =>
        requireVersion(request, versionOf(await deleteUser(transaction, params.id))),
      ),
  }),
  route({
    method: 'GET',
    path: `${USERS}/:id/lockout`,
    summary: 'Show whether wrong passwords or codes make a user wait',
    reply: z.object({ lockedUntil: time.nullable() }),
    async handle({ realm, params }) {
      const until = await lockedUntil(realm, (await getUser(realm, params.id)).id);
      return { lockedUntil: until === undefined ? null : timestamp(until) };
    },
  }),
  route({
    method: 'DELETE',
    path: `${USERS}/:id/lockout`,
    summary: "Forgive a user's wrong passwords and codes",
    handle: async ({ realm, params }) => forgiveAll(realm, (await getUser(realm, params.id)).id),
  }),
  route({
    method: 'GET',
    path: `${USERS}/:id/sessions`,
    summary: "List a user's live sessions",
    query: pageQuery,
    reply: listReply(sessionView),
    async handle({ realm, params, query: { limit, cursor } }) {
      const sessions = await listSessions(realm, await getUser(realm, params.id), cursor, limit + 1);
      const shown = sessions.map((session) => showSession(realm, session));
      return listOf({ items: shown, isLast: shown.length <= limit }, limit, (session) => session.id);
    },
  }),
  route({
    method: 'DELETE',
    path: `${USERS}/:id/sessions`,
    summary: "End all of a user's sessions",
    async handle({ realm, params }) {
      const user = await getUser(realm, params.id);
      await realm.store.transact((transaction) => raiseUserEpoch(transaction, user.id));
    },
  }),
  route({
    method: 'DELETE',
    path: `${USERS}/:id/sessions/:sessionId`,
    summary: 'End one session',
    handle: ({ realm, params }) =>
      realm.store.transact(async (transaction) => {
        const signedIn = await findLiveSession(realm, transaction, params.sessionId);
        if (signedIn?.user.id !== params.id)
          throw new Failure('not-found', 'unknown_session', 'The user has no such session.');
        await endSession(transaction, params.sessionId);
      }),
  }),
];
