/** Every command, with its arguments and options. */
import { Command, Option } from 'commander';
import { VERSION } from '../telemetry/version.js';

const DEMO_CONFIG = '.demo/ballast.yaml';

export const program = new Command('ballast')
  .description('A login service and authenticating gateway.')
  .version(VERSION)
  .showHelpAfterError('Run with --help to see the options.')
  .exitOverride();

function command(parent: Command, name: string, description: string, config = 'ballast.yaml'): Command {
  return parent
    .command(name, { isDefault: name === 'list' })
    .description(description)
    .option('--config <file>', 'the configuration file', config);
}

const json = (): Option => new Option('--json', 'report as JSON');

// Each command is loaded when it is run, so that none pays for another's libraries.
command(program, 'demo', 'run everything, with a sample realm and app', DEMO_CONFIG)
  .option('--upstream <url>', 'your own app, in place of the sample')
  .option('--sites', 'run two sites on local PostgreSQL, with a switch that cuts their link')
  .action(async (options) =>
    options.sites
      ? (await import('../demo/sites.js')).sitesDemo(options)
      : (await import('../demo/demo.js')).demo(options),
  );

command(program, 'init', 'write a short, commented configuration file').action(async (options) =>
  (await import('./commands/init.js')).init(options),
);

command(program, 'start', "migrate, apply the file's realms and serve")
  .addOption(new Option('--role <role>', 'run one role alone').choices(['identity', 'gateway']))
  .option('--workers <count>', 'run the gateway in this many processes')
  .option('--no-apply', "leave the database's realms as they are")
  .action(async (options) => (await import('./commands/start.js')).start(options));

command(program, 'check', 'report every fault in the configuration file')
  .option('--connect', "also try each realm's password and mail servers")
  .addOption(json())
  .action(async (options) => (await import('./commands/check.js')).check(options));

command(program, 'apply', "show and apply the difference between the file's realms and the database")
  .option('--dry-run', 'report, and write nothing')
  .option('--prune', 'delete what the file once declared and no longer does')
  .option('--delete-realm <realm...>', 'with --prune: delete this realm although it has users')
  .addOption(json())
  .action(async (options) => (await import('./commands/apply.js')).apply(options));

command(program, 'export', "print one realm's setup as a configuration file")
  .requiredOption('--realm <realm>', 'the realm')
  .action(async (options) => (await import('./commands/export.js')).exportCommand(options));

command(program, 'revoke', 'end sessions, at every gateway at once')
  .requiredOption('--realm <realm>', 'the realm')
  .addOption(new Option('--user <name>', "all of one user's, by username, email or id").conflicts(['session', 'all']))
  .addOption(new Option('--session <id>', 'one session').conflicts('all'))
  .option('--all', 'every session in the realm')
  .addOption(json())
  .action(async (options) => (await import('./commands/revoke.js')).revoke(options));

command(
  program.command('operator').description('those who run Ballast'),
  'add',
  'make an operator, and print a one-time password',
)
  .argument('<name>', 'their username')
  .option('--admin-of <realm...>', 'let them manage only these realms')
  .option('--read-only', 'let them see everything, and change nothing')
  .addOption(json())
  .action(async (name, options) => (await import('./commands/operator.js')).operatorAdd(name, options));

command(program, 'backup', 'write everything to one encrypted file, while serving')
  .argument('<file>', 'where to write it; an older backup there is replaced')
  .addOption(json())
  .action(async (file, options) => (await import('./commands/backup.js')).backup(file, options));

command(program, 'restore', 'fill an empty database from a backup, on either engine')
  .argument('<file>', 'the backup')
  .option('--keep-sessions', 'keep its sessions, mailed links and trusted devices alive')
  .option('--dry-run', 'only check the file')
  .addOption(json())
  .action(async (file, options) => (await import('./commands/backup.js')).restore(file, options));

const batterySwitch = program.command('battery').description('let expired tokens pass while identity is unavailable');
const at = (): Option =>
  new Option('--at <url>', "a management listener, in place of the file's; reaches every address of the name");

command(program, 'status', 'say what is wrong, with or without the database')
  .addOption(at())
  .addOption(json())
  .action(async (options) => (await import('./commands/status.js')).status(options));

command(batterySwitch, 'on', 'switch the battery on')
  .option('--for <duration>', 'when it ends by itself, at most 24h', '1h')
  .addOption(at())
  .addOption(json())
  .action(async (options) => (await import('./commands/battery.js')).battery('on', options));

command(batterySwitch, 'off', 'switch the battery off')
  .addOption(at())
  .addOption(json())
  .action(async (options) => (await import('./commands/battery.js')).battery('off', options));

const realm = program.command('realm').description('work on one realm');

command(realm, 'delete', 'delete a realm that an import or the API made, with all that it holds')
  .requiredOption('--realm <realm>', 'the realm')
  .option('--with-users', 'needed if it has users')
  .addOption(json())
  .action(async (options) => (await import('./commands/realm-delete.js')).realmDelete(options));

command(realm, 'reopen', 'open a realm that a migration has closed, by deleting what it could not read')
  .requiredOption('--realm <realm>', 'the realm')
  .option('--dry-run', 'report what would be deleted, and write nothing')
  .addOption(json())
  .addHelpText('after', '\nTo lose nothing, mend the rows in the database from before the upgrade, and upgrade again.')
  .action(async (options) => (await import('./commands/realm-reopen.js')).realmReopen(options));

command(realm, 'move', 'move a realm to another shard, while it serves')
  .requiredOption('--realm <realm>', 'the realm')
  .requiredOption('--to <shard>', 'main, or one of the shards in the file')
  .addOption(json())
  .action(async (options) => (await import('./commands/realm-move.js')).realmMove(options));

command(
  program.command('secret').description('work on the master key'),
  'rotate',
  'seal the database under BALLAST_SECRET, in place of BALLAST_PREVIOUS_SECRET',
)
  .addOption(json())
  .action(async (options) => (await import('./commands/secret-rotate.js')).secretRotate(options));

const sites = program.command('sites').description('link this site with the others');

command(sites, 'join', 'check the prerequisites, link to the other sites in the file, and copy their data')
  .addOption(json())
  .action(async (options) => (await import('./commands/sites.js')).sitesJoin(options));

command(sites, 'status', "show each link's state, lag and backlog")
  .addOption(json())
  .action(async (options) => (await import('./commands/sites.js')).sitesStatus(options));

command(sites, 'repair', "compare every record with the other sites', and merge those that differ")
  .option('--alone', 'let a site that cannot catch up serve all the same')
  .addOption(json())
  .action(async (options) => (await import('./commands/sites.js')).sitesRepair(options));

command(sites, 'remove', 'retire a site')
  .argument('<name>', 'the site')
  .addOption(json())
  .action(async (name, options) => (await import('./commands/sites.js')).sitesRemove(name, options));

const conflicts = program.command('conflicts').description('values that sites wrote concurrently');

command(conflicts, 'list', 'list each conflict, with its values and their sites')
  .option('--realm <realm>', "only this realm's")
  .addOption(json())
  .action(async (options) => (await import('./commands/conflicts.js')).conflictsList(options));

command(conflicts, 'resolve', "keep the value that is in force, or take one site's")
  .argument('[id]', 'the conflict')
  .option('--all', 'every conflict')
  .option('--realm <realm>', "with --all: only this realm's")
  .option('--site <site>', "take this site's value")
  .addOption(json())
  .action(async (id, options) => (await import('./commands/conflicts.js')).conflictsResolve(id, options));

const importers = program.command('import').description('bring realms from another system');

command(importers, 'keycloak', "add a Keycloak export's realms, and list what was left out")
  .argument('<path>', 'an export file or folder')
  .option('--realm <realm>', "only this one of the export's realms")
  .option('--dry-run', 'report, and write nothing')
  .addOption(json())
  .action(async (path, options) => (await import('./commands/import.js')).importKeycloak(path, options));
