import type { MailSettings } from '../../config/mail.js';
import type { StatedRealmSettings } from '../../config/realm.js';
import { plural } from '../../wording/plural.js';
import { NoticeLog } from '../notice-log.js';
import { Notices } from '../notices.js';
import type { Progress } from '../progress.js';
import type { ExportedUser } from '../read/export-schema.js';
import type { RealmSource } from '../read/read-export.js';
import type { Spool } from '../spool.js';
import { planAccounts, planDefaultGroups, planLook } from './accounts.js';
import { AdminRoles } from './admin-roles.js';
import { Census } from './census.js';
import { type PlannedScope, planClientScopes } from './clients/client-scopes.js';
import { type PlannedClient, planClients } from './clients/clients.js';
import { planServiceAccounts } from './clients/service-accounts.js';
import { idleClientsOf, noteConsequences, servesOnlyMachines } from './consequences.js';
import { type PlannedGroup, planGroups } from './groups.js';
import { hasRevokedLately, type PlannedKey, planKeys } from './keys.js';
import { noteLeftOut } from './left-out.js';
import { type LoginRules, planLoginRules, secondFactorSettings } from './login-rules.js';
import { planMail } from './mail.js';
import { type PlannedRole, RoleBook } from './roles.js';
import { planSettings } from './settings.js';
import { type PlannedDirectory, planDirectory, storagesOf } from './sources/directory.js';
import { type PlannedProvider, planProviders } from './sources/providers.js';
import { planUids, type Uids } from './uids.js';
import { noteUnhonouredKeys } from './unhonoured-keys.js';
import type { PlannedUser } from './users/planned-user.js';
import { type Enrolled, Roster } from './users/roster.js';
import { enrolUser, noteSharedAddress } from './users/users.js';
import { planPasskeySettings } from './users/webauthn.js';

/** An exported realm in Ballast's terms. It does not depend on what the database holds. */
export interface RealmPlan {
  name: string;
  settings: StatedRealmSettings;
  mail: MailSettings | undefined;
  directory: PlannedDirectory | undefined;
  providers: PlannedProvider[];
  roles: PlannedRole[];
  groups: PlannedGroup[];
  clients: PlannedClient[];
  clientScopes: PlannedScope[];
  /** The clients that no app uses: those that the export disables, and Keycloak's own. */
  idleClients: ReadonlySet<string>;
  adminRoles: AdminRoles;
  uids: Uids;
  roster: Roster;
  /** The roster's users, with what could be decided only once all were known. */
  batches(): Iterable<Enrolled[]>;
  serviceAccounts: PlannedUser[];
  keys: PlannedKey[];
  /** Whether tokens that Keycloak issued must not pass, though their keys are imported. */
  refusesOldTokens: boolean;
  log: NoticeLog;
}

/** Checks and translates all of a realm. Its users pass through memory one at a time, into the spool. */
export function planRealm(source: RealmSource, spool: Spool, now: number, progress: Progress): RealmPlan {
  const { exported: realm, counts, replacedUsers, refuse } = source;
  const [census, notices] = [new Census(), new Notices()];
  const roles = new RoleBook(realm, refuse, notices);
  const translation = { realm, roles, census, notices, refuse, now };
  const [roster, log] = [new Roster(spool), new NoticeLog(spool)];

  const basics = planSettings(translation);
  const groups = planGroups(translation);
  const clients = planClients(translation);
  const clientScopes = planClientScopes(translation);
  const withAccounts = clients.filter(({ base }) => base.grants?.includes('client_credentials')).map(({ id }) => id);
  const directory = planDirectory(translation, groups);
  const providers = planProviders(translation, groups);
  const directoryIds = storagesOf(realm).flatMap(({ id, providerId }) => (providerId === 'ldap' ? id : []));

  const accounts = new Map<string, ExportedUser>();
  let [done, people] = [0, 0];
  for (const user of source.users) {
    census.count(user);
    const clientId = user.serviceAccountClientId;
    if (user.isUncopied && !directoryIds.includes(user.federationLink)) {
      census.unnamedUsers++;
    } else if (!clientId) {
      enrolUser(translation, { groups, directory, providers }, { roster, log }, user);
      people++;
    } else if (withAccounts.includes(clientId)) {
      accounts.set(clientId, user);
    } else {
      log.add([
        { code: 'realm_feature', subject: `the service account ${user.username}`, detail: 'no client uses it' },
      ]);
    }
    progress('checking users', ++done, counts.users + counts.federatedUsers);
  }
  const needsUsers = directory?.idPrefix === undefined && !servesOnlyMachines(clients);
  if (people === 0 && needsUsers) notices.add('no_users', realm.realm);
  if (replacedUsers > 0) {
    notices.add(
      'realm_feature',
      `${plural(replacedUsers, 'user')} in a list whose key comes again in the file`,
      'as in Keycloak, only the last list is read',
    );
  }

  const rules = planLoginRules(translation, groups);
  // Marks reach only the users in the export, and a directory lets in others.
  directory?.faults.push(
    ...rules.unbound.map((demand) => `the browser flow has ${demand}, which Ballast would not ask of new users`),
  );
  const settings = {
    ...basics,
    defaultGroups: planDefaultGroups(translation, groups),
    accounts: planAccounts(translation, rules),
    secondFactor: secondFactorSettings(rules),
    passkeys: planPasskeySettings(translation),
    look: planLook(translation),
  };
  const mail = planMail(translation);
  const serviceAccounts = planServiceAccounts(translation, groups, withAccounts, accounts);
  const keys = planKeys(translation);
  const refusesOldTokens = keys.length > 0 && hasRevokedLately(translation);
  noteLeftOut(translation);
  noteUnhonouredKeys(notices, source.findings);
  noteConsequences(translation, { clients, providers, keys, rules });
  const adminRoles = new AdminRoles(translation, groups);
  for (const account of serviceAccounts) adminRoles.noteHolder(notices, account);
  const sendsAddresses = notices.entries.some(({ code }) => code === 'saml_email');
  log.add(notices.entries);

  // The roles come last, since each step above may have named new ones.
  const parts = { settings, groups: [...groups.values()], clients, serviceAccounts, keys, roles: roles.all() };
  const servers = { mail, directory, providers: [...providers.values()] };
  return {
    name: realm.realm,
    ...parts,
    ...servers,
    clientScopes,
    idleClients: idleClientsOf(translation),
    adminRoles,
    uids: planUids(realm),
    refusesOldTokens,
    roster,
    batches: () => batchesOf(roster, rules, adminRoles, sendsAddresses),
    log,
  };
}

/** @param sendsAddresses Whether any SAML client is sent users' addresses. */
function* batchesOf(
  roster: Roster,
  rules: LoginRules,
  adminRoles: AdminRoles,
  sendsAddresses: boolean,
): Generator<Enrolled[]> {
  for (const batch of roster.batches()) {
    yield batch.map(({ user, notes }) => {
      const notices = new Notices();
      const { username, email, delegated } = user.fields;
      noteSharedAddress(notices, roster, user);
      adminRoles.noteHolder(notices, user);
      // A directory's addresses count as verified from the next login.
      if (sendsAddresses && email && !email.verified && !delegated) notices.add('unverified_email', username);
      return { user: rules.mark(user, notices), notes: [...notes, ...notices.entries] };
    });
  }
}
