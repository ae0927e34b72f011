import { SECOND } from '../config/values.js';
import type { Sites } from '../sites/sites.js';
import { linkStatuses, shardStatus } from '../sites/status.js';
import type { Board, BoardReading } from './board.js';
import type { Observer } from './observer.js';
import { type Findings, type Fleet, fleetOf, NO_SITES, type SiteFacts, type Workload, workloadOf } from './picture.js';

/** However many consoles are open, the reports are read and added up once in this time. */
const FRESH_FOR = SECOND;

const NO_BOARD: BoardReading = { heard: [], complete: false, listeningSince: 0, recentErrors: 0, lanes: [] };

export interface Picture {
  findings: Findings;
  fleet: Fleet;
  workload: Workload;
}

function factsOf({ all, settings }: Sites): SiteFacts {
  // What a shard that is down last said of its links is worth nothing.
  const joined = all.filter((site) => site.joined && !site.parts.shard.journal.isFailing);
  return {
    name: settings.site ?? null,
    links: joined.flatMap(linkStatuses),
    shards: joined.map(shardStatus),
    lacksSites: joined.some(({ lacksSites }) => lacksSites),
  };
}

/** Gives the way to the latest picture. A gateway's process has no `identity`, and sees itself alone. */
export function survey(observer: Observer, identity?: { board: Board; sites: Sites }): () => Promise<Picture> {
  async function take(): Promise<Picture> {
    const [own, reading = NO_BOARD] = await Promise.all([observer.report(), identity?.board.read()]);
    const findings = { ...reading, own, now: Date.now(), site: identity ? factsOf(identity.sites) : NO_SITES };
    const fleet = fleetOf(findings);
    return { findings, fleet, workload: workloadOf(findings, fleet) };
  }

  let latest: Promise<Picture> | undefined;
  const forget = (): void => {
    latest = undefined;
  };
  return () => {
    latest ??= take().finally(() => setTimeout(forget, FRESH_FOR).unref());
    return latest;
  };
}
