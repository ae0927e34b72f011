/** Makes a realm by importing its representation. A reply has no room for a report, so most blockers refuse the call. */
import { z } from 'zod';
import type { Written } from '../../config/as-written.js';
import { OPERATORS_REALM } from '../../config/realm.js';
import type { Notice } from '../../keycloak/notice-log.js';
import type { NoticeCode } from '../../keycloak/notices.js';
import { planRealm } from '../../keycloak/plan/plan.js';
import { realmSchema, USER_LISTS } from '../../keycloak/read/export-schema.js';
import { unhonoured } from '../../keycloak/read/fields/unhonoured.js';
import { type RealmSource, withAllClients } from '../../keycloak/read/read-export.js';
import { Spool } from '../../keycloak/spool.js';
import { type WriteOptions, writeRealm } from '../../keycloak/write/realm.js';
import { badInput, parse, requireFileKey } from '../../management/input.js';
import { newPasswordHash } from '../../realms/credentials/passwords.js';
import { realmKind } from '../../realms/kinds/realm-record.js';
import { waitForTurn } from '../../realms/limits/realm-turns.js';
import { actingAs } from '../../realms/realm.js';
import type { Realms } from '../../realms/registry/realms.js';
import { addAdminRoles } from '../../realms/setup/admin-roles.js';
import { editResources } from '../../realms/setup/edit.js';
import type { Actor } from '../../store/actor.js';
import { Failure, type FieldFault } from '../../telemetry/errors.js';
import { MASTER_REALM } from '../operators-login.js';
import { refusal, refuseIfAny } from '../translation.js';

/** An import translates a realm without yielding, so this bounds how long it holds the event loop. */
const MAX_ITEMS = 2000;
/** Each costs far more than a user. */
const MAX_CLIENTS = 250;
const NAME_KEYS = ['id', 'name', 'username', 'clientId', 'alias'];
const MAX_ITEMS_NAMED = 5;

/** All that was sent is there. These concern a move from a running Keycloak, or wait for a later call. */
const TOLERATED: NoticeCode[] = [
  'realm_disabled',
  'no_users',
  'no_password',
  'action_needs_setting',
  'passkey_host',
  'client_secret',
  'any_redirect',
  'pkce',
  'old_adapter',
  'admin_api',
  'frontend_url',
  'certificate_left_out',
  'directory_trust',
  'client_exchange',
  'password_grant',
  'unverified_email',
];

/** How many maps with a name it has at any depth: its users, clients, roles, groups, scopes, mappers and the like. */
function countItems(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const own = NAME_KEYS.some((key) => key in value) ? 1 : 0;
  return Object.values(value).reduce((sum: number, item) => sum + countItems(item), own);
}

const userLists = z.object({
  users: z.array(USER_LISTS.users).default([]),
  federatedUsers: z.array(USER_LISTS.federatedUsers).default([]),
});

function tooLarge(limit: string): Error {
  return refusal(
    '',
    `A realm that is made here may have at most ${limit}. "ballast import keycloak" takes any number.`,
  );
}

/** Unlike a file's, its placeholders are not filled: a caller must not read this process's environment. */
function sourceOf(sent: Written): RealmSource {
  if (countItems(sent) > MAX_ITEMS) throw tooLarge(`${MAX_ITEMS} users, clients, roles, mappers and other things`);
  const { users, federatedUsers } = parse(userLists, sent);
  const exported = withAllClients(parse(realmSchema, { ...sent, users: [], federatedUsers: [] }));
  if (exported.clients.length > MAX_CLIENTS) throw tooLarge(`${MAX_CLIENTS} clients`);
  return {
    exported,
    users: [...users, ...federatedUsers],
    findings: unhonoured('realm', sent),
    counts: { users: users.length, federatedUsers: federatedUsers.length },
    replacedUsers: 0,
    refuse(fault) {
      throw badInput([fault]);
    },
  };
}

function objectionTo({ message, items }: Notice): FieldFault {
  const named: string[] = [];
  for (const item of items) if (named.push(item.replace(/; to write: .*/s, ')')) === MAX_ITEMS_NAMED) break;
  return { field: '', detail: `An import would report: ${message} ${named.join('; ')}` };
}

function nameTaken(name: string): Failure {
  return new Failure('conflict', 'name_taken', `Realm ${name} already exists`);
}

/** Gives the codes of the blockers that it has tolerated. */
async function runImport(realms: Realms, source: RealmSource, options: Partial<WriteOptions>): Promise<NoticeCode[]> {
  await waitForTurn(OPERATORS_REALM);
  const spool = new Spool();
  try {
    const plan = planRealm(source, spool, Date.now(), () => {});
    await waitForTurn(OPERATORS_REALM);
    // Keycloak too makes a realm whose mail server is still to come.
    const shared = { mail: true, publicUrl: true };
    const { notices } = await writeRealm(realms, plan, { dryRun: false, shared, progress() {}, ...options });
    const blockers = notices.filter(({ level }) => level === 'action');
    if (options.dryRun) refuseIfAny(blockers.filter(({ code }) => !TOLERATED.includes(code)).map(objectionTo));
    return blockers.map(({ code }) => code);
  } finally {
    spool.close();
  }
}

export async function createRealm(
  realms: Realms,
  actor: Actor,
  sent: Written,
): Promise<{ name: string; blockers: NoticeCode[] }> {
  if (!sent.realm) throw refusal('', 'Realm name cannot be empty');
  const source = sourceOf(sent);
  const name = source.exported.realm;
  requireFileKey('realm', name);
  // A deleted realm's name still has its shard, so only the record tells whether the realm exists.
  const existing = await (await realms.shards.locate(name))?.get(realmKind, name);
  if (existing || [MASTER_REALM, OPERATORS_REALM].includes(name)) throw nameTaken(name);

  await runImport(realms, source, { dryRun: true });
  const blockers = await runImport(realms, source, {
    actor,
    hash: async (password) => newPasswordHash(await realms.get(name), password),
    async check(transaction) {
      if (await transaction.get(realmKind, name)) throw nameTaken(name);
    },
  });
  await editResources(actingAs(await realms.get(name), actor), addAdminRoles);
  return { name, blockers };
}
