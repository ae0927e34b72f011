import { email as emailSchema, normalizeName, username as usernameSchema, userSchema } from '../../../config/user.js';
import { SECOND } from '../../../config/values.js';
import { isCostly } from '../../../crypto/password-hash.js';
import { derivedId } from '../../../crypto/secret.js';
import { isAction } from '../../../realms/users/actions.js';
import type { NoticeLog } from '../../notice-log.js';
import { Notices } from '../../notices.js';
import type { ExportedUser } from '../../read/export-schema.js';
import { oneLine } from '../../read/export-values.js';
import { hasPlaceholder, unsetNote } from '../../read/placeholders.js';
import { groupIdOf, type PlannedGroup } from '../groups.js';
import { requiredActionsOf } from '../required-actions.js';
import type { PlannedDirectory } from '../sources/directory.js';
import type { PlannedProvider } from '../sources/providers.js';
import type { Translation } from '../translation.js';
import { DIRECTORY_MARKS, delegationOf, directoryMarkOf } from './directory-users.js';
import { planFactors } from './factors.js';
import { planFederatedIdentities } from './federated-identities.js';
import { describeCost, type PlannedPassword, passwordOf, planPassword } from './passwords.js';
import type { PlannedUser } from './planned-user.js';
import type { Roster } from './roster.js';

/** The parts of a realm that its users refer to. */
interface Surroundings {
  groups: Map<string, PlannedGroup>;
  directory: PlannedDirectory | undefined;
  providers: ReadonlyMap<string, PlannedProvider>;
}

/** Adds a user who signs in to the roster, or reports why not. A service account goes with its client. */
export function enrolUser(
  shared: Translation,
  { groups, directory, providers }: Surroundings,
  { roster, log }: { roster: Roster; log: NoticeLog },
  user: ExportedUser,
): void {
  const translation = { ...shared, notices: new Notices() };
  const { id, fields } = planAccount(translation, groups, user);
  // Keycloak gave such a user the default roles each time that it read their entry.
  if (user.isUncopied) fields.roles.push(translation.roles.defaultRole);
  const links = planFederatedIdentities(translation.notices, providers, user, fields);
  const account = {
    id,
    fields: { ...fields, delegated: delegationOf(directory, user, fields) },
    links: links.length > 0 ? links : undefined,
    directoryMark: directoryMarkOf(directory, user),
  };
  const fault = roster.repeats(account) ? 'an earlier user has the same id or name' : faultOf(user);
  if (fault) log.add([{ code: 'user_left_out', subject: user.username, detail: fault }]);
  else roster.add({ user: withLogin(translation, user, account), notes: translation.notices.entries });
}

/** Leaving such a user out, rather than only the password, lets a second import bring both. */
function faultOf(user: ExportedUser): string | undefined {
  const unfilled = [user.username, user.id, passwordOf(user)?.value].find((text) => text && hasPlaceholder(text));
  if (unfilled) return unsetNote(unfilled);
  return usernameSchema.safeParse(user.username).success ? undefined : 'not a valid username';
}

/** What people and service accounts have in common. */
export function planAccount(
  { realm, roles, notices, now }: Translation,
  groups: Map<string, PlannedGroup>,
  user: ExportedUser,
): PlannedUser {
  const username = normalizeName(user.username);
  const leaveOut = (field: string): void => notices.add('user_field', username, field);

  const address = emailSchema.safeParse(user.email).data;
  if (user.email && !address) leaveOut('email: not an address');
  let attributes = userSchema.shape.attributes.safeParse(user.attributes).data;
  if (!attributes) {
    leaveOut('attributes: over the limits');
    attributes = userSchema.shape.attributes.safeParse({ locale: user.attributes.locale }).data;
  }
  const paths = user.groups.map(groupIdOf);
  for (const path of paths) if (!groups.has(path)) leaveOut(`group /${path}: not in the export`);
  const enabled = user.enabled === true && (user.notBefore ?? 0) * SECOND <= now;
  if (!enabled) notices.add('user_disabled', username);

  return {
    id: user.id ?? derivedId('keycloak user', realm.realm, username),
    fields: {
      username,
      email: address === undefined ? undefined : { address, verified: user.emailVerified === true },
      firstName: oneLine(user.firstName),
      lastName: oneLine(user.lastName),
      attributes: attributes && Object.keys(attributes).length > 0 ? attributes : undefined,
      enabled,
      roles: roles.heldBy(user),
      groups: paths.filter((path) => groups.has(path)),
      secondFactors: [],
      requiredActions: [],
      serviceAccountOf: undefined,
      delegated: undefined,
      createdAt: Math.max(0, Math.min(user.createdTimestamp ?? now, now)),
    },
  };
}

function withLogin(translation: Translation, user: ExportedUser, account: PlannedUser): PlannedUser {
  const { id, fields, links, directoryMark } = account;
  const exported = passwordOf(user);
  let password: PlannedPassword = exported ? planPassword(exported) : { missing: 'none in the export' };
  // The directory has the last word on such a user, so a local hash may be stale, or the account closed.
  if (fields.delegated) password = { missing: 'kept in a directory' };

  const { realm, notices, now } = translation;
  const factors = planFactors(translation, user, { id, username: fields.username });
  const secondFactors = factors.carried.length > 0 ? [] : factors.marks;
  const requiredActions = requiredActionsOf(realm, user, exported, now);
  const unknownActions = requiredActions.filter((action) => !isAction(action));
  const hasPasskeyAlone = factors.carried.some(
    ({ credential }) => 'passwordless' in credential && credential.passwordless,
  );
  if (directoryMark) notices.add('directory_mark', fields.username, DIRECTORY_MARKS[directoryMark]);
  else if (fields.delegated) notices.add('directory_user', fields.username);
  else if ('missing' in password && (exported || !(links || hasPasskeyAlone)))
    notices.add('no_password', fields.username, password.missing);
  if ('hash' in password && isCostly(password.hash.scheme)) {
    notices.add('costly_hash', fields.username, describeCost(password.hash.scheme));
  }
  if (secondFactors.length > 0) notices.add('second_factor', fields.username, secondFactors.join(', '));
  if (unknownActions.length > 0) notices.add('required_action', fields.username, unknownActions.join(', '));
  const marks = directoryMark ? [...secondFactors, directoryMark] : secondFactors;
  return { ...account, fields: { ...fields, secondFactors: marks, requiredActions }, password, factors };
}

export function noteSharedAddress(notices: Notices, roster: Roster, { fields }: PlannedUser): void {
  const { username, email } = fields;
  if (email && email.address !== username && roster.holderCount(email.address) > 1)
    notices.add('shared_email', username);
}
