import { ADMIN_ROLE_PREFIX, OPERATOR_ROLE, READ_ONLY_ROLE } from '../../config/admin-roles.js';
import { realmSchema } from '../../config/declaration.js';
import { validate } from '../../config/faults.js';
import { loadConfig } from '../../config/load.js';
import { OPERATORS_REALM } from '../../config/realm.js';
import { roleResource } from '../../config/resources/role.js';
import { username as usernameSchema } from '../../config/user.js';
import { randomToken } from '../../crypto/secret.js';
import type { Realm } from '../../realms/realm.js';
import type { Realms } from '../../realms/registry/realms.js';
import { writeResource } from '../../realms/resources/write.js';
import { wantedByApi } from '../../realms/setup/api-declarations.js';
import { declare } from '../../realms/setup/declare.js';
import { editResources } from '../../realms/setup/edit.js';
import { createUser } from '../../realms/users/users.js';
import { realmNamed, withRealms } from '../../service/open-realms.js';
import { Failure } from '../../telemetry/errors.js';
import { report } from '../terminal/output.js';

export interface OperatorOptions {
  config: string;
  adminOf?: string[];
  readOnly?: boolean;
  json?: boolean;
}

const FIRST_SETUP = realmSchema.parse({ displayName: 'Ballast', shard: 'main' });

async function operatorsRealm(realms: Realms, roles: string[]): Promise<Realm> {
  if (!(await realms.find(OPERATORS_REALM))) {
    await declare(realms, wantedByApi(realms.masterKey, OPERATORS_REALM, FIRST_SETUP, {}));
  }
  const load = (): Promise<Realm> => realms.get(OPERATORS_REALM);
  await editResources(await load(), async (resources) => {
    for (const name of new Set([OPERATOR_ROLE, READ_ONLY_ROLE, ...roles])) {
      if (!(await resources.has(roleResource.kind, name)))
        await writeResource(resources, roleResource, name, { by: 'api', settings: {} });
    }
  });
  return load();
}

export async function operatorAdd(name: string, options: OperatorOptions): Promise<void> {
  const { adminOf = [], readOnly } = options;
  const checked = validate(usernameSchema, name);
  if (checked.faults) throw new Failure('invalid', 'usage', `The name ${checked.faults[0]?.message}.`);
  if (adminOf.includes(OPERATORS_REALM)) {
    throw new Failure(
      'invalid',
      'usage',
      `An admin of ${OPERATORS_REALM} could give themselves any role. Leave --admin-of out.`,
    );
  }
  const limited = [...(readOnly ? [READ_ONLY_ROLE] : []), ...adminOf.map((realm) => ADMIN_ROLE_PREFIX + realm)];
  const roles = limited.length > 0 ? limited : [OPERATOR_ROLE];
  const { config } = loadConfig(options.config, 'database', process.env);

  await withRealms(config, async (realms) => {
    for (const realm of adminOf) await realmNamed(realms, realm);
    const [username, password] = [checked.value, randomToken(15)];
    const realm = await operatorsRealm(realms, roles);
    const { id } = await createUser(realm, { username, password, roles, requiredActions: ['UPDATE_PASSWORD'] });
    const text = [
      `Made ${username}, with the ${roles.length > 1 ? 'roles' : 'role'} ${roles.join(', ')}.`,
      `One-time password: ${password}`,
      'They sign in at /console, and then choose their own and set up a second factor.',
    ];
    report(options, { id, username, roles, password }, text.join('\n'));
  });
}
