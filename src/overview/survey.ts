import { SECOND } from '../config/values.js';
import type { Sites } from '../sites/sites.js';
import { shardStatus, siteLinkStatuses } from '../sites/status.js';
import type { Board, BoardReading } from './board.js';
import type { Observer } from './observer.js';
import { type Findings, type Fleet, fleetOf, NO_SITES, type SiteFacts, type Workload, workloadOf } from './summary.js';

/** However many consoles are open, the reports are read and added up once in this time. */
const FRESH_FOR = SECOND;

const NO_BOARD: BoardReading = { heard: [], complete: false, listeningSince: 0, recentErrors: 0, lanes: [] };

export interface Summary {
  findings: Findings;
  fleet: Fleet;
  workload: Workload;
}

function factsOf({ all, settings }: Sites): SiteFacts {
  // A shard that is down is left out, since what it last said of its links is outdated.
  const joined = all.filter((site) => site.joined && !site.parts.shard.journal.isFailing);
  return {
    name: settings.site ?? null,
    links: joined.flatMap(siteLinkStatuses),
    shards: joined.map(shardStatus),
    lacksSites: joined.some(({ lacksSites }) => lacksSites),
  };
}

/** Gives a function that returns the latest summary. A gateway's process has no `identity`, and sees only itself. */
export function survey(observer: Observer, identity?: { board: Board; sites: Sites }): () => Promise<Summary> {
  async function take(): Promise<Summary> {
    const [own, reading = NO_BOARD] = await Promise.all([observer.report(), identity?.board.read()]);
    const findings = { ...reading, own, now: Date.now(), site: identity ? factsOf(identity.sites) : NO_SITES };
    const fleet = fleetOf(findings);
    return { findings, fleet, workload: workloadOf(findings, fleet) };
  }

  let latest: Promise<Summary> | undefined;
  const forget = (): void => {
    latest = undefined;
  };
  return () => {
    latest ??= take().finally(() => setTimeout(forget, FRESH_FOR).unref());
    return latest;
  };
}
