/** `sites join`, `status`, `repair` and `remove`. */
import { suggestion } from '../../config/faults.js';
import { loadConfig } from '../../config/load.js';
import type { Config } from '../../config/schema.js';
import { peersIn } from '../../config/sites.js';
import { SECOND } from '../../config/values.js';
import { raiseEveryEpoch } from '../../realms/revocations/epochs.js';
import { withExistingRealms, withRealms } from '../../service/open-realms.js';
import { askForRepair, join, removePeer, stopWaiting } from '../../sites/membership.js';
import type { Sites } from '../../sites/sites.js';
import { statusOf } from '../../sites/status.js';
import type { SiteLinkSurvey } from '../../sites/survey.js';
import { Failure } from '../../telemetry/errors.js';
import { plural } from '../../wording/plural.js';
import { report } from '../terminal/output.js';
import { progressLines } from '../terminal/progress.js';
import { describeSites, isHealthy } from './sites-report.js';

/** PostgreSQL starts a subscription's worker within `wal_retrieve_retry_interval`, which is 5 s unless changed. */
const CONNECT_TIMEOUT = 15 * SECOND;

interface Options {
  config: string;
  json?: boolean;
}

function configWithSites(file: string): Config {
  const { config, refuse } = loadConfig(file, 'database', process.env);
  if (peersIn(config).length === 0) throw refuse([{ path: ['sites'], message: 'must list this site and another' }]);
  return config;
}

function requireJoined({ all }: Sites): void {
  if (all.some(({ joined }) => joined)) return;
  throw new Failure('not-found', 'not_joined', 'This database has joined no other site. Run "ballast sites join".');
}

function siteLinksOf({ all }: Sites): (SiteLinkSurvey & { name: string })[] {
  return all.flatMap(({ joined, parts }) =>
    (joined?.survey.links ?? []).map((link) => ({
      ...link,
      name: all.length > 1 ? `${link.peer}, shard ${parts.shard.name}` : link.peer,
    })),
  );
}

/** Waits for the copies, which this process makes itself unless a node does. Then it says how each link stands. */
async function followCopies(sites: Sites, options: Options): Promise<void> {
  const show = progressLines();
  await sites.until(() => {
    for (const { shard } of sites.all.map(({ parts }) => parts)) shard.journal.requireFollowing();
    const busy = siteLinksOf(sites).filter(({ isCopied, isOutOfReach }) => !isCopied && !isOutOfReach);
    show(busy.map(({ name, state, detail }) => `${name}: ${state}${detail ? `, ${detail}` : ''}`).join('; ') || 'done');
    return busy.length === 0;
  });
  const deadline = performance.now() + CONNECT_TIMEOUT;
  const isSettled = ({ state }: SiteLinkSurvey): boolean => state !== 'connecting' && state !== 'copying';
  const isCatchingUp = (): boolean =>
    siteLinksOf(sites).every(({ isCopied }) => isCopied) && sites.all.some(({ behind }) => behind);
  await sites.until(() => (siteLinksOf(sites).every(isSettled) && !isCatchingUp()) || performance.now() > deadline);

  const links = siteLinksOf(sites);
  const lines = links.map(({ name, peer, state, detail, isCopied, lastCopy, setAside }) => {
    if (state === 'waiting') return `${name}: waiting. The link starts once "ballast sites join" has run at ${peer}.`;
    if (!isCopied || !lastCopy) return `${name}: ${state}.${detail ? ` ${detail}` : ''}`;
    const aside = setAside > 0 ? `, and set ${setAside.toLocaleString('en')} aside` : '';
    return `${name}: ${state}. Compared ${plural(lastCopy.compared, 'record')}, took over ${lastCopy.changed.toLocaleString('en')}${aside}.`;
  });
  const ok = links.every(({ state, setAside }) => (state === 'streaming' || state === 'waiting') && setAside === 0);
  const copies = links.map(({ name, state, isCopied, lastCopy }) => ({ link: name, state, ...(isCopied && lastCopy) }));
  report(options, { ok, ...(await statusOf(sites.all)), copies }, lines.join('\n'));
  if (!ok) process.exitCode = 1;
}

export async function sitesJoin(options: Options): Promise<void> {
  const config = configWithSites(options.config);
  await withRealms(
    config,
    async (_, sites) => {
      const unmet = await join(sites);
      if (unmet.length === 0) return followCopies(sites, options);
      const lines = unmet.map(
        ({ site, shard, fault, fix }) => `${site}${sites.all.length > 1 ? `, shard ${shard}` : ''}: ${fault}\n  ${fix}`,
      );
      const faults = unmet.map(({ fault: message, ...rest }) => ({ ...rest, message }));
      report(options, { ok: false, faults }, [...lines, '', 'Nothing was linked.'].join('\n'));
      process.exitCode = 1;
    },
    'link-command',
  );
}

export async function sitesStatus(options: Options): Promise<void> {
  const { config } = loadConfig(options.config, 'database', process.env);
  await withExistingRealms(config, async (_, sites) => {
    requireJoined(sites);
    const status = await statusOf(sites.all);
    report(options, { ok: isHealthy(status), ...status }, describeSites(status));
    if (!isHealthy(status)) process.exitCode = 1;
  });
}

/**
 * Ends all sessions at a restored site that has not caught up, since any of them may have been revoked after the
 * backup.
 */
async function giveUpCatchingUp(sites: Sites): Promise<string[]> {
  const restored = sites.all.filter(({ behind }) => behind === 'restored');
  // A site that is alone has no majority, so its strategy might refuse this write. The strategy is lifted for this
  // command.
  const { settings } = sites;
  sites.settings = { ...settings, partition: { ...settings.partition, strategy: 'allow-read-writes' } };
  for (const { parts } of restored) await raiseEveryEpoch(parts.shard);
  return restored.length > 0 ? ['It was restored and has not caught up, so all sessions have ended.'] : [];
}

export async function sitesRepair(options: Options & { alone?: boolean }): Promise<void> {
  const config = configWithSites(options.config);
  await withExistingRealms(
    config,
    async (_, sites) => {
      requireJoined(sites);
      if (!options.alone) return askForRepair(sites).then(() => followCopies(sites, options));
      const notes = await giveUpCatchingUp(sites);
      const lines = ['This site serves without the others, and catches up when it reaches one.', ...notes];
      for (const { behind, parts } of sites.all) if (behind) await stopWaiting(parts.shard);
      if (config.partition.strategy !== 'allow-read-writes' && sites.all.some(({ hasMajority }) => !hasMajority)) {
        lines.push('Its strategy still needs a majority. Run "ballast sites remove" for each site that is gone.');
      }
      const text = lines.join('\n');
      report(options, { ok: true, endedSessions: notes.length > 0 }, text);
    },
    options.alone ? 'command' : 'link-command',
  );
}

export async function sitesRemove(name: string, options: Options): Promise<void> {
  const { config } = loadConfig(options.config, 'database', process.env);
  await withExistingRealms(config, async (realms, sites) => {
    requireJoined(sites);
    await realms.shards.requireAll();
    const own = sites.all.find(({ joined }) => joined)?.joined?.site;
    const peers = [...new Set(realms.shards.all.flatMap(({ identity }) => identity.peers))];
    const removed = name === own ? peers : peers.filter((peer) => peer === name);
    if (removed.length === 0) {
      throw new Failure(
        'not-found',
        'unknown_site',
        `This site has no peer "${name}"${suggestion(name, peers) || '.'}`,
      );
    }
    const notes = removed.length === peers.length ? await giveUpCatchingUp(sites) : [];
    const unreached = new Set<string>();
    for (const shard of realms.shards.all) {
      for (const peer of removed.filter((one) => shard.identity.peers.includes(one))) {
        if (!(await removePeer(sites, shard, peer))) unreached.add(peer);
      }
    }
    const lines = [
      name === own
        ? 'This site has left the others, and keeps its data.'
        : `This site no longer exchanges changes with ${name}.`,
      ...notes,
      ...[...unreached].map((peer) => `${peer} could not be reached. If it comes back, keep users away from it.`),
      `Run "ballast sites remove ${name}" at every other site too, and take ${name} out of their files.`,
    ];
    report(options, { ok: true, removed, unreached: [...unreached] }, lines.join('\n'));
  });
}
