import { loadConfig } from '../../config/load.js';
import type { Notice } from '../../keycloak/notice-log.js';
import type { Level } from '../../keycloak/notices.js';
import { planRealm, type RealmPlan } from '../../keycloak/plan/plan.js';
import type { Progress } from '../../keycloak/progress.js';
import { readExport } from '../../keycloak/read/read-export.js';
import { Spool } from '../../keycloak/spool.js';
import { type RealmReport, type WriteOptions, writeRealm } from '../../keycloak/write/realm.js';
import type { Realms } from '../../realms/registry/realms.js';
import { withRealms } from '../../service/open-realms.js';
import { Failure, isUnavailable } from '../../telemetry/errors.js';
import { plural } from '../../wording/plural.js';
import { progressLines } from '../terminal/progress.js';
import { printJson } from '../terminal/streamed-json.js';
import { withUntouchedRealms } from './dry-run.js';

const MAX_ITEMS_SHOWN = 10;
const MAX_LIST_WIDTH = 110;
const RUN_AGAIN = 'What was written is kept. Run the same command again to finish the import.';
const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;
const HEADINGS: Record<Level, string> = { action: 'Blocks the move', info: 'Changes', kept: 'Carries over' };

export interface ImportOptions {
  config: string;
  realm?: string;
  dryRun?: boolean;
  json?: boolean;
}

export async function importKeycloak(path: string, options: ImportOptions): Promise<void> {
  const { config, states } = loadConfig(options.config, 'database', process.env);
  const dryRun = options.dryRun === true;
  const progressOf = importProgress();
  const spool = new Spool();
  try {
    // Every realm is checked before the database is opened, so a fault in one leaves all unwritten.
    const sources = readExport(path, options.realm, { environment: process.env, spool, progress: progressOf(path) });
    const plans = sources.map((source) => planRealm(source, spool, Date.now(), progressOf(source.exported.realm)));
    const shared = { mail: states('mail'), publicUrl: states('publicUrl') };
    const write = (realms: Realms): Promise<RealmReport[]> => writeAll(realms, plans, { dryRun, shared }, progressOf);
    const reports = await (dryRun
      ? withUntouchedRealms(config, write)
      : advisingOnStop(() => withRealms(config, write)));

    if (options.json) return await printJson({ ok: true, dryRun, realms: reports });
    const paragraphs = reports.map((realm) => describeRealm(realm, dryRun));
    if (dryRun) paragraphs.push('This was a dry run. Nothing was written.');
    process.stdout.write(`${paragraphs.join('\n\n')}\n`);
  } finally {
    spool.close();
  }
}

async function writeAll(
  realms: Realms,
  plans: RealmPlan[],
  { dryRun, shared }: Omit<WriteOptions, 'progress'>,
  progressOf: (subject: string) => Progress,
): Promise<RealmReport[]> {
  const reports: RealmReport[] = [];
  for (const plan of plans) {
    try {
      reports.push(await writeRealm(realms, plan, { dryRun, shared, progress: progressOf(plan.name) }));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const done = dryRun ? '' : reports.map(({ realm }) => `Imported ${realm}. `).join('');
      const advice = !dryRun && isUnavailable(error) ? ` ${RUN_AGAIN}` : '';
      const message = `${done}Stopped at ${plan.name}: ${error.message}${advice}`;
      throw new Failure(error.kind, error.code, message, { cause: error.cause });
    }
  }
  return reports;
}

/** An import can safely be stopped at any moment, so on a signal this only prints how to finish it. */
async function advisingOnStop<Result>(work: () => Promise<Result>): Promise<Result> {
  const stop = (signal: NodeJS.Signals): void => {
    process.stderr.write(`Stopped. ${RUN_AGAIN}\n`, () => process.kill(process.pid, signal));
  };
  for (const signal of STOP_SIGNALS) process.once(signal, stop);
  try {
    return await work();
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, stop);
  }
}

function importProgress(): (subject: string) => Progress {
  const show = progressLines();
  return (subject) => (pass, done, total) =>
    show(`${subject}: ${pass}, ${done.toLocaleString('en')} of ${total.toLocaleString('en')}`, done === total);
}

function describeCounts(counts: Record<string, number>): string {
  return Object.entries(counts)
    .filter(([, count]) => count > 0)
    .map(([nouns, count]) => plural(count, nouns.slice(0, -1)))
    .join(', ');
}

function describeRealm({ realm, added, present, notices }: RealmReport, dryRun: boolean): string {
  const blockers = notices.filter(({ level }) => level === 'action').length;
  const lines = [
    `Realm ${realm}: ${dryRun ? 'would add' : 'added'} ${describeCounts(added) || 'nothing'}.`,
    blockers === 0 ? 'Nothing blocks the move.' : `${plural(blockers, 'thing')} to settle before the move.`,
  ];
  const kept = describeCounts(present);
  if (kept) lines.push(`Known already, and left as they are in Ballast: ${kept}.`);
  for (const [level, heading] of Object.entries(HEADINGS)) {
    const described = notices.filter((notice) => notice.level === level).map(describeNotice);
    if (described.length > 0) lines.push('', `${heading}:`, ...described);
  }
  return lines.join('\n');
}

function firstOf(items: Iterable<string>): string[] {
  const first: string[] = [];
  for (const item of items) if (first.push(item) === MAX_ITEMS_SHOWN) break;
  return first;
}

function describeNotice({ code, message, advice, count, items, accept }: Notice): string {
  const shown = firstOf(items);
  if (count > shown.length) shown.push(`and ${count - shown.length} more; --json lists all`);
  const together = shown.join('; ');
  const rows = together.length > MAX_LIST_WIDTH ? shown : [together].filter(Boolean);
  const lines = [`- ${message}`, ...rows.map((row) => `      ${row}`), `  ${advice}`];
  if (accept) {
    // The config file would read `${` as the start of a variable.
    const texts = firstOf(accept).map((text) => JSON.stringify(text).replaceAll('${', () => '$${'));
    const what = count > texts.length ? `these ${texts.length} (--json has the texts for all)` : 'it';
    lines.push(`  Or accept ${what}, under the realm's "keycloakAccepted":`, `      ${code}: [${texts.join(', ')}]`);
  }
  return lines.join('\n');
}
