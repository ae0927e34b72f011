/** Reading a realm, and the list of those that the caller may see. */
import { settingsResource } from '../../config/resources/settings.js';
import { type RealmRepresentation, showRealm, showRealmBriefly } from '../../keycloak/show/realm.js';
import { may } from '../../management/permissions.js';
import type { ApiCaller, Route } from '../../management/route.js';
import { endOfSlice } from '../../queues/time-slice.js';
import { isDeleting, realmKind } from '../../realms/kinds/realm-record.js';
import type { Realms } from '../../realms/registry/realms.js';
import type { Resources } from '../../realms/resources/resources.js';
import { readResources } from '../../realms/setup/edit.js';
import { inByteOrder } from '../../store/queries/page.js';
import { Failure } from '../../telemetry/errors.js';
import { pagingQuery, windowOf } from '../query.js';
import { adminRoute, REALM } from '../route.js';

const MAX_REALMS = 5000;

/** As in Keycloak, an admin who may not view the realm still gets its name. */
async function shownTo(caller: ApiCaller, resources: Resources, isBrief = false): Promise<RealmRepresentation> {
  if (!isBrief && may(caller, 'realm:read', resources.transaction.realm)) return showRealm(resources);
  return showRealmBriefly(await resources.get(settingsResource));
}

async function namesFor({ readsAll, adminOf, own }: ApiCaller, { shards }: Realms): Promise<string[]> {
  if (!readsAll) return own ? [own.realm] : adminOf;
  const { items, unavailable } = await shards.gather((shard) => shard.realmNames());
  if (unavailable.length === 0) return items;
  // Keycloak's list cannot say that it is incomplete.
  throw new Failure('unavailable', 'shard_unavailable', `These shards are not answering: ${unavailable.join(', ')}.`);
}

export function readRealmRoutes(realms: Realms): Route[] {
  /** It does not load the realm, or a long list would push the busy ones out of memory. */
  async function find(caller: ApiCaller, name: string, isBrief?: boolean): Promise<RealmRepresentation | undefined> {
    const store = await realms.shards.locate(name);
    if (!store) return undefined;
    return readResources({ store, masterKey: realms.masterKey }, async (resources) => {
      const record = await resources.transaction.get(realmKind, name);
      return record && !isDeleting(record) ? shownTo(caller, resources, isBrief) : undefined;
    });
  }

  return [
    adminRoute({
      method: 'GET',
      path: '/realms',
      access: 'filtered',
      needs: 'outline:read',
      query: pagingQuery,
      isSlow: true,
      async handle({ caller, query }) {
        const names = [...new Set(await namesFor(caller, realms))].sort(inByteOrder).slice(...windowOf(query));
        if (names.length > MAX_REALMS) {
          throw new Failure('invalid', 'too_many', `A list has at most ${MAX_REALMS} realms. Send first and max.`);
        }
        const found: RealmRepresentation[] = [];
        for (const name of names) {
          await endOfSlice();
          const realm = await find(caller, name, query.briefRepresentation);
          if (realm) found.push(realm);
        }
        return found;
      },
    }),
    adminRoute({
      method: 'GET',
      path: REALM,
      needs: 'outline:read',
      handle: ({ caller, realm }) => readResources(realm, (resources) => shownTo(caller, resources)),
    }),
  ];
}
