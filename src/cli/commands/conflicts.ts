/** `conflicts list` and `conflicts resolve`. */
import { loadConfig } from '../../config/load.js';
import { allConflicts, type Conflict } from '../../realms/merging/conflicts.js';
import { resolveAllConflicts, resolveConflict } from '../../realms/merging/resolve-conflicts.js';
import { realmNamed, withExistingRealms } from '../../service/open-realms.js';
import { Failure } from '../../telemetry/errors.js';
import { plural } from '../../wording/plural.js';
import { report } from '../terminal/output.js';
import { table } from '../terminal/table.js';

const MAX_LISTED = 10_000;
const MAX_VALUE_LENGTH = 200;
const REASONS: Record<Conflict['decidedBy'], string> = {
  'safe-side': 'the safe side',
  policy: 'the merge policy',
  'earliest-claim': 'the earliest claim',
};

interface Options {
  config: string;
  realm?: string;
  json?: boolean;
}

/**
 * As JSON and without control characters, so that a user's text cannot move the terminal's cursor or reverse the line.
 */
function quoted(value: unknown): string {
  const text = JSON.stringify(value).replace(/[\p{Cc}\p{Bidi_Control}]/gu, '?');
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
}

function describe({ id, realm, kind, name, field, member, values, holds, decidedBy }: Conflict): string {
  const shown = (value: unknown): string => (member === undefined ? quoted(value) : value ? 'added' : 'removed');
  const rows = [
    ...values.map(({ site, at, value }) => ['', site, at, shown(value)]),
    ['', 'holds', `by ${REASONS[decidedBy]}`, shown(holds)],
  ];
  return `${id}  ${realm}, ${kind} ${quoted(name)}, ${field}${member === undefined ? '' : ` ${quoted(member)}`}\n${table(rows)}`;
}

export async function conflictsList(options: Options): Promise<void> {
  const { config } = loadConfig(options.config, 'database', process.env);
  await withExistingRealms(config, async (realms) => {
    if (options.realm !== undefined) await realmNamed(realms, options.realm);
    const items: Conflict[] = [];
    let count = 0;
    for await (const { conflict } of allConflicts(realms, options.realm))
      if (count++ < MAX_LISTED) items.push(conflict);
    const total = `${plural(count, 'conflict')}${count > items.length ? `, of which these are the first` : ''}.`;
    report(options, { count, items }, [...items.map(describe), total].join('\n\n'));
  });
}

export async function conflictsResolve(
  id: string | undefined,
  options: Options & { all?: boolean; site?: string },
): Promise<void> {
  const { all = false, realm, site } = options;
  if (all === (id !== undefined) || (realm !== undefined && !all)) {
    throw new Failure('invalid', 'usage', "Give a conflict's id, or else --all, with --realm if you like.");
  }
  const { config } = loadConfig(options.config, 'database', process.env);
  await withExistingRealms(config, async (realms) => {
    if (id !== undefined) {
      await resolveConflict(realms, id, site);
      return report(options, { ok: true, resolved: 1, left: [] }, 'Resolved 1 conflict.');
    }
    if (realm !== undefined) await realmNamed(realms, realm);
    const { resolved, left } = await resolveAllConflicts(realms, { realm, site });
    const lines = [`Resolved ${plural(resolved, 'conflict')}.`, ...left.map((one) => `Left ${one.id}: ${one.reason}`)];
    report(options, { ok: left.length === 0, resolved, left }, lines.join('\n'));
    if (left.length > 0) process.exitCode = 1;
  });
}
