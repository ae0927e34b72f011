import type { RealmDeclaration } from '../../config/declaration.js';
import { type Fault, suggestion } from '../../config/faults.js';
import { loadConfig } from '../../config/load.js';
import { REALM_DEFAULTS } from '../../config/realm.js';
import { clientRoleId } from '../../config/role-id.js';
import type { Config } from '../../config/schema.js';
import { templateOf, withTemplate } from '../../config/template.js';
import { switchesNeedingMail } from '../../mail/needs-mail.js';
import { readSecret, SECRET_VARIABLES } from '../../service/secrets.js';
import { plural } from '../../wording/plural.js';
import { report } from '../terminal/output.js';
import { checkConnections, formatEndpoint } from './check-connections.js';

/** A client's secret must be long: guesses at it are limited only by address, and it is stored under a fast hash. */
const MIN_CLIENT_SECRET_LENGTH = 16;

/** Names that routes use and the file does not declare. They are no faults, since an import may supply them. */
function undeclaredNames({ realms, templates, gateway }: Config): Fault[] {
  return gateway.routes.flatMap((route, index) => {
    const missing = (key: string, what: string, used: string[], known: string[]): Fault[] =>
      used
        .filter((name) => !known.includes(name))
        .map((name) => ({
          path: ['gateway', 'routes', index, key],
          message: `the file declares no ${what} "${name}", so it must come from an import or the API${suggestion(name, known)}`,
        }));
    if (route.realm === undefined) return [];
    const [what, name, declared] =
      typeof route.realm === 'string' ? ['realm', route.realm, realms] : ['template', route.realm.template, templates];
    const own = Object.hasOwn(declared, name) ? ({ users: [], ...declared[name] } as RealmDeclaration) : undefined;
    if (!own) return missing('realm', what, [name], Object.keys(declared));
    const realm = withTemplate(own, templateOf(own, templates));
    const clientRoles = Object.entries(realm.clients).flatMap(([id, { roles }]) =>
      roles.map(({ name }) => clientRoleId(id, name)),
    );
    return [
      ...missing('roles', 'role', route.roles ?? [], [...realm.roles.map(({ name }) => name), ...clientRoles]),
      ...missing('clients', 'client', route.clients, Object.keys(realm.clients)),
    ];
  });
}

function shortSecrets({ realms }: Config): Fault[] {
  return Object.entries(realms).flatMap(([realm, { clients }]) =>
    Object.entries(clients)
      .filter(([, { secret }]) => secret !== undefined && secret.length < MIN_CLIENT_SECRET_LENGTH)
      .map(([id]) => ({ path: ['realms', realm, 'clients', id, 'secret'], message: 'is short enough to guess' })),
  );
}

/**
 * The realm's minimum length applies only to passwords that users choose, so a short one in the file is only a note.
 */
function shortPasswords({ realms, templates }: Config): Fault[] {
  return Object.entries(realms).flatMap(([name, own]) => {
    const { accounts } = withTemplate(own, templateOf(own, templates));
    const least = accounts?.minPasswordLength ?? REALM_DEFAULTS.accounts.minPasswordLength;
    const message = `is shorter than the ${least} characters that the realm asks of its users`;
    return own.users.flatMap(({ password, requiredActions = [] }, index) => {
      const isShort = password !== undefined && [...password].length < least;
      const isTemporary = requiredActions.includes('UPDATE_PASSWORD');
      return isShort && !isTemporary ? { path: ['realms', name, 'users', index, 'password'], message } : [];
    });
  });
}

function missingMail({ realms, templates, mail }: Config): Fault[] {
  return Object.entries(realms).flatMap(([name, own]) => {
    const realm = withTemplate(own, templateOf(own, templates));
    if (mail || realm.mail) return [];
    return switchesNeedingMail(realm.accounts).map((key) => ({
      path: ['realms', name, 'accounts', key],
      message: 'needs a mail server; set mail, at the top level or in the realm',
    }));
  });
}

/** Needs no database, so it can run wherever the file and its variables are. */
export async function check(options: { config: string; json?: boolean; connect?: boolean }): Promise<void> {
  const { config, refuse } = loadConfig(options.config, 'all', process.env);
  for (const variable of SECRET_VARIABLES) readSecret(process.env, variable);

  const advice = [undeclaredNames, shortSecrets, shortPasswords, missingMail].flatMap((find) => find(config));
  const notes = refuse(advice).message.split('\n').filter(Boolean);
  if (config.database !== undefined && process.env.BALLAST_SECRET === undefined) {
    notes.push('BALLAST_SECRET is not set here. With PostgreSQL, identity needs it to start.');
  }
  const counts = `${plural(Object.keys(config.realms).length, 'realm')}, ${plural(config.gateway.routes.length, 'route')}`;
  const endpoints = options.connect ? await checkConnections(config) : undefined;
  if (endpoints?.length === 0)
    notes.push('No realm has a delegate or a mail server, so there is nothing to connect to.');
  const ok = endpoints?.every((endpoint) => endpoint.ok) ?? true;
  const lines = [`${options.config} is valid: ${counts}.`, ...notes, ...(endpoints ?? []).map(formatEndpoint)];
  report(options, { ok, faults: [], notes, endpoints }, lines.join('\n'));
  if (!ok) process.exitCode = 1;
}
