/** `sites status`, and what the other `sites` commands end with. */

import type { ShardStatus, SiteLinkStatus, SitesStatus } from '../../sites/status.js';
import type { Behind } from '../../sites/sync-state.js';
import { plural } from '../../wording/plural.js';
import { table } from '../terminal/table.js';

const BEHIND: Record<Behind, string> = {
  interrupted: 'it was interrupted',
  away: 'no node ran here for a long time',
  new: 'it is new',
  restored: 'it was restored',
};

function siteLinkRow({ site, shard, state, inTouch, lagSeconds, backlog }: SiteLinkStatus): string[] {
  const { unmerged, unsentBytes } = backlog;
  return [
    site,
    shard,
    state,
    inTouch ? 'yes' : 'no',
    lagSeconds === null ? '-' : `${lagSeconds}s`,
    unmerged.toLocaleString('en'),
    unsentBytes === null ? '-' : `${Math.ceil(unsentBytes / 1024).toLocaleString('en')} kB`,
  ];
}

function siteLinkNotes(link: SiteLinkStatus, name: string): string[] {
  const { site, state, detail, setAside, samePartitionSettings } = link;
  const notes = [
    state === 'waiting' && `run "ballast sites join" at ${site}, with this site in its file.`,
    state === 'connecting' &&
      "this site's PostgreSQL has not connected to that site's yet. If that lasts, PostgreSQL's log says why.",
    detail,
    setAside > 0 && `${plural(setAside, 'record')} set aside. Fix the cause, and run "ballast sites repair".`,
    !samePartitionSettings && 'its partition settings differ, so the two may read a conflict differently.',
  ];
  return notes.flatMap((note) => (note ? `${name}: ${note}` : []));
}

function shardNotes({ shard, serves, behind }: ShardStatus, isOnly: boolean): string[] {
  const subject = isOnly ? 'This site' : `The shard ${shard}`;
  if (behind) return [`${subject} serves once it has caught up, since ${BEHIND[behind]}.`];
  return serves === 'everything'
    ? []
    : [`${subject} is cut off from the majority, and serves ${serves === 'reads' ? 'only reads' : serves}.`];
}

export function isHealthy({ shards, items, unavailableShards }: SitesStatus): boolean {
  const isGood = (link: SiteLinkStatus): boolean =>
    link.state === 'streaming' && link.inTouch && link.setAside === 0 && link.samePartitionSettings;
  return items.every(isGood) && shards.every(({ serves }) => serves === 'everything') && unavailableShards.length === 0;
}

export function describeSites({ site, shards, items, setAside, unavailableShards }: SitesStatus): string {
  const isOnly = shards.length + unavailableShards.length === 1;
  const notes = [
    ...unavailableShards.map((shard) => `The shard ${shard} is not answering.`),
    ...(items.some(({ state }) => state === 'idle') ? ['No node is running at this site, so nothing is merged.'] : []),
    ...shards.flatMap((shard) => shardNotes(shard, isOnly)),
    ...items.flatMap((link) => siteLinkNotes(link, isOnly ? link.site : `${link.site}, shard ${link.shard}`)),
    ...setAside.map(({ kind, realm, id, reason }) => `  ${JSON.stringify(`${realm}/${kind}/${id}`)}: ${reason}`),
  ];
  const heading = ['Site', 'Shard', 'Link', 'In touch', 'Lag', 'To merge', 'To send'];
  return [`This is the site ${site}.`, table([heading, ...items.map(siteLinkRow)]), notes.join('\n')]
    .filter(Boolean)
    .join('\n\n');
}
