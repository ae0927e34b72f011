/** Lists the resources that name one, such as the groups, roles, clients and consumers that give a role. */
import { z } from 'zod';
import { DEFINITIONS } from '../../config/resources/all.js';
import { settingsResource } from '../../config/resources/settings.js';
import { texts } from '../../http/reply-fields.js';
import { resourceKind, TERMS } from '../../realms/kinds/resources.js';
import { asHolder, type Holder, usesIn } from '../../realms/resources/holders.js';
import { readResources } from '../../realms/setup/edit.js';
import { inByteOrder, mergePages } from '../../store/queries/page.js';
import { listOf, pageQuery } from '../input.js';
import { mayCall } from '../permissions.js';
import { listReply } from '../replies.js';
import { type Route, route } from '../route.js';
import { COMMON_FIELDS, type Exposure, nameIn, pathOf } from './exposure.js';

const referenceView = z.object({
  kind: z.string().describe('Its key in the file, such as `groups`, or `settings`.'),
  name: z.string(),
  uid: COMMON_FIELDS.uid,
  keys: texts.describe('Where its settings have the name, such as `serviceAccountRoles`.'),
});

/** The realm's settings are not in the index, and are listed first. This sorts before every id. */
const SETTINGS_POSITION = '!';

export function referenceRoutes({ definition, path }: Exposure): Route[] {
  const incoming = DEFINITIONS.flatMap(({ references = [] }) => references).filter(({ to }) => to === definition.kind);
  if (incoming.length === 0) return [];
  return [
    route({
      method: 'GET',
      path: `${path}/references`,
      summary: `List the resources that name the ${definition.noun}`,
      query: pageQuery,
      reply: listReply(referenceView),
      handle: (call) =>
        readResources(call.realm, async (resources) => {
          const { limit, cursor } = call.query;
          const target = await resources.get(definition, nameIn(call));
          const terms = new Set(
            incoming.map(({ isOptional }) =>
              isOptional ? TERMS.naming(definition.kind, target.name) : target.record.id,
            ),
          );
          const pages = await Promise.all(
            [...terms].map((term) => call.realm.store.page(resourceKind, { term, after: cursor, limit: limit + 1 })),
          );
          const page = mergePages(pages, (first, second) => inByteOrder(first.id, second.id), limit + 1);
          const own = cursor === undefined ? await resources.records(settingsResource) : [];

          const show = (holder: Holder): z.output<typeof referenceView> => ({
            kind: holder.definition.kind,
            name: holder.definition.name ? holder.record.identity.name : call.realm.name,
            uid: holder.record.uid,
            keys: [...new Set(usesIn(holder, definition, target).map(({ reference }) => reference.at))],
          });
          const first = own.map((record) => show({ definition: settingsResource, record })).filter(isInForce);
          const items = [...first, ...page.items.map(asHolder).map(show)];
          const list = listOf(
            { ...page, items },
            limit,
            (_, at) => page.items[at - first.length]?.id ?? SETTINGS_POSITION,
          );
          const mayRead = ({ kind }: { kind: string }): boolean =>
            mayCall(call.caller, { method: 'GET', path: pathOf({ kind }) }, call.realm.name);
          return { ...list, items: list.items.filter(isInForce).filter(mayRead) };
        }),
    }),
  ];
}

/** The index also has what lies below the resource, and what names it only in a layer that a higher one hides. */
function isInForce({ keys }: z.output<typeof referenceView>): boolean {
  return keys.length > 0;
}
