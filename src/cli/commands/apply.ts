import { loadConfig } from '../../config/load.js';
import type { SettingChange } from '../../realms/kinds/audit.js';
import type { DiffEntry } from '../../realms/resources/diff.js';
import { applyFile, type FileReport } from '../../realms/setup/apply-file.js';
import { withRealms } from '../../service/open-realms.js';
import { Failure } from '../../telemetry/errors.js';
import { plural } from '../../wording/plural.js';
import { report } from '../terminal/output.js';
import { progressLines } from '../terminal/progress.js';
import { withUntouchedRealms } from './dry-run.js';

const SIGNS = { added: '+', changed: '~', disabled: '-', removed: '-', deleted: '-' };

export interface ApplyCommandOptions {
  config: string;
  dryRun?: boolean;
  prune?: boolean;
  deleteRealm?: string[];
  json?: boolean;
}

export async function apply(options: ApplyCommandOptions): Promise<void> {
  const { dryRun = false, prune, deleteRealm: deleteRealms } = options;
  if (deleteRealms && !prune) throw new Failure('invalid', 'usage', '--delete-realm needs --prune.');
  const { config } = loadConfig(options.config, 'identity', process.env);
  const open = dryRun ? withUntouchedRealms : withRealms;
  const progress = progressLines();
  const result = await open(config, (realms) => applyFile(realms, config, { dryRun, prune, deleteRealms, progress }));

  const ok = result.failed.length + result.unreachable.length + result.unavailableShards.length === 0;
  const paragraphs = [...result.realms.map(describeRealm), summary(result, dryRun, ok)];
  report(options, { ok, dryRun, ...result }, paragraphs.join('\n\n'));
  if (!ok) process.exitCode = 1;
}

function show(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(show).join(', ')}]`;
  return typeof value === 'string' && /^[^\s\p{C},"]+$/u.test(value) ? value : JSON.stringify(value);
}

function describeSetting({ key, action, from, to }: SettingChange): string {
  const values = [from, to].filter((value) => value !== undefined).map(show);
  return `${SIGNS[action]} ${key}: ${values.join(' → ') || action}`;
}

function headingOf({ kind, name, action }: DiffEntry): string {
  return `${SIGNS[action]} ${kind} ${name}${SIGNS[action] === '-' ? `: ${action}` : ''}`;
}

function indent(line: string): string {
  return `    ${line}`;
}

function describeRealm({ realm, changes, notes }: FileReport['realms'][number]): string {
  const own = changes.find(({ kind }) => kind === 'realm');
  const lines = [
    ...(own?.settings.map(describeSetting) ?? []),
    ...changes
      .filter((change) => change !== own)
      .flatMap((change) => [headingOf(change), ...change.settings.map(describeSetting).map(indent)]),
    ...notes.map(({ message }) => `! ${message}`),
  ];
  const heading = own ? headingOf(own) : `${changes.length > 0 ? '~' : ' '} realm ${realm}`;
  return [heading, ...lines.map(indent)].join('\n');
}

function summary({ realms, failed, unreachable, unavailableShards }: FileReport, dryRun: boolean, ok: boolean): string {
  const changed = realms.filter(({ changes }) => changes.length > 0).length;
  const done = `${dryRun ? 'Would change' : 'Changed'} ${plural(changed, 'realm')}.`;
  return [
    ...failed.map(({ realm, message }) => `Could not apply ${realm}: ${message}`),
    ...unreachable.map(({ realm, message }) => `Could not reach ${realm}: ${message}`),
    ...unavailableShards.map((shard) => `The shard ${shard} did not answer. Run this again when it is back.`),
    changed === 0 && ok ? 'Nothing to change.' : done,
    ...(dryRun ? ['This was a dry run. Nothing was written.'] : []),
  ].join('\n');
}
