import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { ACTIONS, attribute, email, groupPath, roleId, USER_REFERENCES, userSchema } from '../config/user.js';
import { label, name, timestamp, toggle } from '../config/values.js';
import { time } from '../http/reply-fields.js';
import { forgiveAll, forgiveEveryone, lockedUntil } from '../realms/credentials/unlock.js';
import { attributeTerm, enabledTerm, groupTerm, roleTerm } from '../realms/kinds/user-terms.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { raiseUserEpoch } from '../realms/revocations/epochs.js';
import { sessionView, showSession } from '../realms/sessions/session-view.js';
import { endSession, findLiveSession, listSessions } from '../realms/sessions/sessions.js';
import { showUser, userView } from '../realms/users/user-views.js';
import { createUser, deleteUser, getUser, updateUser } from '../realms/users/users.js';
import { Failure } from '../telemetry/errors.js';
import { withExactNames } from './exact-names.js';
import { listOf, pageQuery, parse, repeatableOf } from './input.js';
import { API_PREFIX } from './openapi.js';
import { listReply } from './replies.js';
import { type Route, route } from './route.js';
import { withoutReadOnly } from './sent-back.js';
import { userList, userListQuery, userListReply } from './user-lists.js';
import { requireVersion, withVersion } from './versions.js';

const USERS = '/realms/:realm/users';

const usersQuery = userListQuery
  .extend({
    username: label.optional(),
    email: label.optional(),
    search: label.optional().describe("An id, or the start of a name, an address, an @domain or an attribute's value."),
    group: groupPath.optional().describe('A group that the user is in directly.'),
    role: roleId.optional().describe('A role that the user was given directly.'),
    enabled: toggle.optional(),
    attribute: name.optional().describe('The name of an attribute that has `value`.'),
    value: label.optional().describe('The whole value, in any letter case.'),
  })
  .refine(({ attribute, value }) => (attribute === undefined) === (value === undefined), {
    path: ['value'],
    error: 'must be given if, and only if, attribute is',
  });

const QUERY_REFERENCES = { references: ['role', 'group'].map((at) => ({ at, to: `${at}s` })) };

/** The likely rarest comes first. No user holds an empty key, so a name that the realm lacks finds nobody. */
function termsOf(
  { roleGraph }: Realm,
  { attribute, value = '', group, role, enabled }: z.output<typeof usersQuery>,
): string[] {
  return [
    attribute !== undefined && attributeTerm(attribute, value),
    group !== undefined && groupTerm(roleGraph.groups.keyOf(group) ?? ''),
    role !== undefined && roleTerm(roleGraph.roles.keyOf(role) ?? ''),
    enabled !== undefined && enabledTerm(enabled),
  ].filter((term) => term !== false);
}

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

function versionOf(realm: Realm, user: User): object {
  return [showUser(realm, user), user.password?.setAt];
}

function showWithVersion(realm: Realm, reply: FastifyReply, user: User): z.output<typeof userView> {
  withVersion(reply, versionOf(realm, user));
  return showUser(realm, user);
}

export const userRoutes: Route[] = [
  route({
    method: 'GET',
    path: USERS,
    summary: 'List or search users',
    query: usersQuery,
    reply: userListReply,
    handle({ realm, query, request }) {
      const { username, email, search } = query;
      const terms = termsOf(realm, withExactNames(realm, QUERY_REFERENCES, query, request.query));
      return userList(realm, { username, email, search, terms }, query);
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
      const input = withExactNames(realm, USER_REFERENCES, body, request.body);
      const user = await createUser(realm, input, { repeatable: repeatableOf(request) });
      reply.header('location', `${API_PREFIX}/realms/${encodeURIComponent(realm.name)}/users/${user.id}`);
      return showWithVersion(realm, reply, user);
    },
  }),
  route({
    method: 'GET',
    path: `${USERS}/:id`,
    summary: 'Show a user',
    reply: userView,
    versioned: true,
    handle: async ({ realm, params, reply }) => showWithVersion(realm, reply, await getUser(realm, params.id)),
  }),
  route({
    method: 'PATCH',
    path: `${USERS}/:id`,
    summary: 'Change, disable or enable a user',
    body: userChanges,
    checksBody: true,
    reply: userView,
    versioned: true,
    async handle({ realm, params, request, reply }) {
      const sent = withoutReadOnly(request.body, showUser(realm, await getUser(realm, params.id)), userChanges);
      const changes = withExactNames(realm, USER_REFERENCES, parse(userChanges, sent), sent);
      const user = await updateUser(realm, params.id, changes, {
        check: (before) => requireVersion(request, versionOf(realm, before)),
      });
      return showWithVersion(realm, reply, user);
    },
  }),
  route({
    method: 'DELETE',
    path: `${USERS}/:id`,
    summary: 'Delete a user',
    versioned: true,
    handle: ({ realm, params, request }) =>
      realm.store.transact(async (transaction) =>
        requireVersion(request, versionOf(realm, await deleteUser(transaction, params.id))),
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
    method: 'DELETE',
    path: '/realms/:realm/lockouts',
    summary: "Forgive every user's wrong passwords and codes",
    needs: 'users:write',
    handle: ({ realm }) => forgiveEveryone(realm),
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
