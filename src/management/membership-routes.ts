/** A user's roles and groups: one at a time, and all the roles that follow from them. */
import { z } from 'zod';
import { definitionOf } from '../config/resources/all.js';
import { optionalText } from '../http/reply-fields.js';
import { HELD_KINDS } from '../realms/resources/user-holders.js';
import { effectiveRoles } from '../realms/users/account.js';
import { setMembership } from '../realms/users/memberships.js';
import { roleSource, sourcesOfRoles } from '../realms/users/role-sources.js';
import { getUser } from '../realms/users/users.js';
import { inByteOrder } from '../store/queries/page.js';
import { listOf, pageQuery } from './input.js';
import { listReply } from './replies.js';
import { type Route, route } from './route.js';

export const heldRoleView = z.object({
  id: z.string(),
  name: z.string(),
  client: optionalText,
  sources: z.array(roleSource).describe('Each way in which the user has it, up to 100.'),
});

function giveAndTake(kind: (typeof HELD_KINDS)[number]): Route[] {
  const { noun } = definitionOf(kind);
  const summaries = { PUT: `Give a user one ${noun}`, DELETE: `Take one ${noun} from a user` };
  return (['PUT', 'DELETE'] as const).map((method) =>
    route({
      method,
      path: `/realms/:realm/users/:id/${kind}/:name`,
      summary: summaries[method],
      handle: ({ realm, params }) => setMembership(realm, params.id, kind, params.name, method === 'PUT'),
    }),
  );
}

export const membershipRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/realms/:realm/users/:id/roles',
    summary: "List a user's effective roles, each with where it comes from",
    query: pageQuery,
    reply: listReply(heldRoleView),
    async handle({ realm, params, query: { limit, cursor = '' } }) {
      const user = await getUser(realm, params.id);
      const held = effectiveRoles(realm, user, await realm.clients.get(user.serviceAccountOf));
      const ids = [...held].filter((id) => inByteOrder(id, cursor) > 0).sort(inByteOrder);
      const sources = await sourcesOfRoles(realm, user, ids.slice(0, limit));
      const items = [...sources].map(([id, sources]) => {
        const { name = id, client = null } = realm.roleGraph.roles.get(id)?.identity ?? {};
        return { id, name, client, sources };
      });
      return listOf({ items, isLast: ids.length <= limit }, limit, ({ id }) => id);
    },
  }),
  ...HELD_KINDS.flatMap(giveAndTake),
];
