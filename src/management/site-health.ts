import type { Registry } from 'prom-client';
import { LACKS_SITES } from '../sites/shard-site.js';
import type { Sites } from '../sites/sites.js';
import { type SiteLinkStatus, siteLinkStatuses } from '../sites/status.js';
import { addGauge } from '../telemetry/metrics.js';

/**
 * A site that cannot take a login should be left. One shard is enough for that, since every other site has all of them.
 * A cut link alone is only mentioned: under the default strategy both sides go on.
 */
export function siteHealth({ all }: Sites): { ready: boolean; faults: string[] } {
  const answering = all.filter(({ parts }) => !parts.shard.journal.isFailing);
  const refusals = answering.flatMap((site) => site.refusal('write')?.message.replace(/\.$/, '') ?? []);
  const silent = new Set(answering.flatMap(siteLinkStatuses).flatMap(({ site, inTouch }) => (inTouch ? [] : site)));
  const faults = [...new Set(refusals), ...(silent.size > 0 ? [`out of touch with ${[...silent].join(', ')}`] : [])];
  if (answering.some(({ lacksSites }) => lacksSites)) faults.push(LACKS_SITES);
  return { ready: refusals.length === 0, faults };
}

export function addSiteGauges(metrics: Registry, { all }: Sites): void {
  const help = '1 while the site takes logins for this shard: it has caught up, and its strategy allows writes.';
  addGauge(metrics, { name: 'ballast_site_serving', help }, () =>
    all.flatMap((site) => (site.joined ? [[{ shard: site.parts.shard.name }, Number(!site.refusal('write'))]] : [])),
  );
  const gauge = (name: string, about: string, read: (link: SiteLinkStatus) => number | boolean | null): void =>
    addGauge(metrics, { name: `ballast_site_${name}`, help: about }, () =>
      all
        .flatMap(siteLinkStatuses)
        .filter((link) => read(link) !== null)
        .map((link) => [{ shard: link.shard, site: link.site }, Number(read(link))]),
    );
  gauge('link_up', "1 while the link brings that site's changes.", ({ state }) => state === 'streaming');
  gauge('in_touch', '1 while heartbeats come back from that site, by any route.', ({ inTouch }) => inTouch);
  gauge('lag_seconds', "How long that site's next heartbeat is overdue.", ({ lagSeconds }) => lagSeconds);
  gauge('unmerged', 'Changes from that site that wait to be merged.', ({ backlog }) => backlog.unmerged);
  gauge('unsent_bytes', 'Write-ahead log that the site has yet to confirm.', ({ backlog }) => backlog.unsentBytes);
  gauge('set_aside', 'Records from that site that could not be merged.', ({ setAside }) => setAside);
}
