import { normalizeName } from '../config/user.js';
import { ENTERPRISE_USER, employeeNumberTerm, type ScimProfile, scimUserKind } from '../realms/kinds/scim.js';
import { userKind } from '../realms/kinds/users.js';
import { recordsWithExternalId } from '../realms/provisioning/scim-matches.js';
import {
  deprovisionUser,
  findProvisioned,
  type Provision,
  type Provisioned,
  provisionedNamed,
  provisionUser,
  reprovisionUser,
} from '../realms/provisioning/scim-users.js';
import type { Realm } from '../realms/realm.js';
import { Failure } from '../telemetry/errors.js';
import { type Endpoint, metaOf } from './endpoint.js';
import { matches } from './filter.js';
import { MAX_RESULTS } from './listing.js';
import { type Operation, readableOperations, readOperations } from './operations.js';
import { patched } from './patch.js';
import { ACTIVE, chainOf, USER } from './schemas.js';
import { booleanIn, type Complex, partOf, readResource } from './values.js';

/** What a resource shows of a user. A list holds hundreds of users, so it keeps only this much of each. */
type Shown = Omit<Provisioned, 'user'> & { user: Pick<Provisioned['user'], 'id' | 'createdAt' | 'enabled'> };

async function findShown(realm: Realm, id: string): Promise<Shown | undefined> {
  const found = await findProvisioned(realm, realm.store, id);
  return (
    found && { ...found, user: { id: found.user.id, createdAt: found.user.createdAt, enabled: found.user.enabled } }
  );
}

function resourceOf(realm: Realm, { user, record, profile }: Shown): Complex {
  const { id, createdAt, enabled } = user;
  const schemas = [USER.schema, ...USER.extensions.filter((extension) => extension.id in profile)];
  const meta = metaOf(realm, USER, { id, createdAt, modifiedAt: record?.modifiedAt });
  const active = profile.active === null ? undefined : enabled;
  return { schemas: schemas.map((schema) => schema.id), id, ...profile, active, meta };
}

const isOfActive = ({ path }: Operation): boolean => chainOf(USER, path)?.[0] === ACTIVE;

function readProvision(body: unknown): Provision {
  const { active, ...profile } = readResource(USER, body);
  return { profile: profile as ScimProfile, active: active as boolean | undefined };
}

/** Removing `active` leaves the account as it is, and the attribute unassigned (RFC 7644, section 3.5.2.2). */
function patchedProvision(before: ScimProfile, operations: Operation[]): Provision {
  const { profile, active } = readProvision(patched(USER, before, operations));
  const isUnassigned = active === undefined && (before.active === null || operations.some(isOfActive));
  return { profile: isUnassigned ? { ...profile, active: null } : profile, active };
}

/** A user is deactivated even if the rest of the request is refused, say for an address that has passed to their successor. */
async function update(
  realm: Realm,
  id: string,
  active: unknown,
  change: (profile: ScimProfile) => Provision,
): Promise<Provisioned> {
  try {
    return await reprovisionUser(realm, id, change);
  } catch (error) {
    const isRefusal = error instanceof Failure && (error.kind === 'invalid' || error.kind === 'conflict');
    if (isRefusal && booleanIn(active) === false) {
      await reprovisionUser(realm, id, ({ active: _, ...profile }) => ({ profile, active: false }));
    }
    throw error;
  }
}

const idsOf = (records: { id: string }[]): string[] => records.map(({ id }) => id);

export const users: Endpoint<Shown> = {
  type: USER,
  maxBodyBytes: 256 * 1024,
  lookUps: {
    userName: async (realm, name) => (await provisionedNamed(realm, realm.store, name)).map(({ user }) => user.id),
    externalId: async (realm, externalId) => idsOf(await recordsWithExternalId(realm, externalId)),
    'emails.value': async ({ store }, address) =>
      idsOf(
        await store.find(userKind, {
          where: { email: normalizeName(address) },
          orderBy: 'username',
          limit: MAX_RESULTS,
        }),
      ),
    [`${ENTERPRISE_USER}:employeeNumber`]: async ({ store }, employeeNumber) =>
      idsOf(await store.find(scimUserKind, { term: employeeNumberTerm(employeeNumber), limit: MAX_RESULTS })),
  },
  slice: ({ store }, offset, limit) => store.slice(userKind, { orderBy: 'username', offset, limit }),
  find: findShown,
  matches: async (realm, user, filter) => matches(resourceOf(realm, user), filter),
  show: async (realm, found, selection) => found.map((user) => selection.of(resourceOf(realm, user))),
  create: (realm, body) => provisionUser(realm, readProvision(body)),
  replace: (realm, id, body) => update(realm, id, partOf(body, ACTIVE.name), () => readProvision(body)),
  patch(realm, id, body) {
    const setsActive = (operation: Operation): boolean => operation.op !== 'remove' && isOfActive(operation);
    const active = readableOperations(body).findLast(setsActive)?.value;
    return update(realm, id, active, (profile) => patchedProvision(profile, readOperations(body)));
  },
  delete: deprovisionUser,
};
