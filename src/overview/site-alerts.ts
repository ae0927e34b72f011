/** What is wrong with Ballast itself: its databases, sites and nodes. Only operators get these. */
import { MAIN_SHARD } from '../config/database.js';
import { MINUTE, SECOND, timestamp } from '../config/values.js';
import type { NodeReport } from '../link/report.js';
import type { ShardStatus, SiteLinkStatus } from '../sites/status.js';
import { WRITE_FAULTS, type WriteFault } from '../store/engines/faults.js';
import { clockFault } from '../telemetry/clock-offset.js';
import { about, some, type Verdict } from './alert.js';
import { RECENT_ERRORS } from './board.js';
import type { Findings, Fleet, SiteFacts } from './summary.js';
import type { Alert } from './views.js';

const LAG_SECONDS = 10;
const SEE_SITE_LINKS = 'Run `ballast sites status` for the detail.';

function shardAlerts({ own, complete }: Findings, { live }: Fleet): Alert[] {
  const isCutOff = !complete && own.roles.includes('identity');
  const losses = live.flatMap(({ name, shardsDown }) => shardsDown.map((shard) => ({ shard, name })));
  if (isCutOff) losses.push({ shard: MAIN_SHARD, name: own.name });
  return [...new Set(losses.map(({ shard }) => shard))].map((shard) => {
    const nodes = some(losses.filter((loss) => loss.shard === shard).map(({ name }) => name));
    const partial = isCutOff && shard === MAIN_SHARD ? ` This is only what ${own.name} knows.` : '';
    if (live.some(({ shardsRefused }) => shardsRefused?.includes(shard))) {
      return about('shard', shard, {
        severity: 'critical',
        code: 'database_refused',
        summary: `The database ${shard} answers, but ${nodes} cannot use it, so its realms' logins fail there.${partial}`,
        advice: 'The log names the cause, such as a password, a certificate, the master key or a newer format.',
      });
    }
    return about('shard', shard, {
      severity: 'critical',
      code: 'database_down',
      summary: `The database ${shard} does not answer ${nodes}, so its realms' logins fail there.${partial}`,
      advice: 'Bring the database back. If that takes long, `ballast battery on` keeps users signed in.',
    });
  });
}

const WRITE_ADVICE: Record<WriteFault, string> = {
  disk_full: 'Make room on its disk. Nothing needs a restart.',
  read_only: 'Make it writable. A managed service may have made it read-only because its disk is nearly full.',
  file_lost: 'Stop Ballast. Put the file back or restore a backup, and start it again.',
  failing: "Read the log for the error. Check the database's disk, its locks, and any synchronous standby.",
};

function writeAlerts({ live }: Fleet): Alert[] {
  const causes = new Map(
    live.flatMap(({ writeFaults = [] }) => writeFaults.map(({ shard, cause }) => [shard, cause] as const)),
  );
  return [...causes].map(([shard, reported]) => {
    // A later release may report a cause that this one does not know.
    const cause = Object.hasOwn(WRITE_FAULTS, reported) ? (reported as WriteFault) : 'failing';
    return about('shard', shard, {
      severity: 'critical',
      code: cause === 'disk_full' ? 'database_full' : 'database_unwritable',
      summary: `The database ${shard} takes no writes: ${WRITE_FAULTS[cause]}. Logins and revocations fail.`,
      advice: WRITE_ADVICE[cause],
    });
  });
}

function judgeSyncState({ shard, serves, behind }: ShardStatus): Verdict | undefined {
  if (serves === 'everything') return undefined;
  const summary = `This site serves ${serves === 'reads' ? 'only reads' : 'nothing'} of the database ${shard}`;
  return {
    severity: 'critical',
    code: behind ? 'site_behind' : 'site_in_minority',
    summary: `${summary}: ${behind ? 'it is catching up with the others' : 'it is cut off from the majority'}.`,
    advice: `Send its traffic to another site. ${SEE_SITE_LINKS}`,
  };
}

function judgeSiteLink(link: SiteLinkStatus): Verdict | undefined {
  const { site, shard, state, lagSeconds, setAside } = link;
  const warn = (code: string, summary: string, advice: string): Verdict => {
    const where = shard === MAIN_SHARD ? '' : ` (database ${shard})`;
    return { severity: 'warning', code, summary: `${summary}${where}.`, advice };
  };
  const check = `Check the network between the sites' databases, and that a node runs at ${site}. ${SEE_SITE_LINKS}`;
  if (!link.inTouch) return warn('site_out_of_touch', `The site ${site} is out of touch`, check);
  if (state !== 'streaming') return warn('site_link_down', `The link from ${site} is not streaming: ${state}`, check);
  if ((lagSeconds ?? 0) >= LAG_SECONDS)
    return warn('site_lagging', `Changes from ${site} are ${lagSeconds} s late`, check);
  if (setAside > 0)
    return warn('site_set_aside', `Records from ${site} could not be merged: ${setAside}`, SEE_SITE_LINKS);
  if (link.samePartitionSettings) return undefined;
  return warn('site_settings_differ', `${site} has other partition settings`, 'Give every site the same `partition`.');
}

function replicationAlerts({ name, shards, links, lacksSites }: SiteFacts): Alert[] {
  const own = shards.flatMap((shard) => judgeSyncState(shard) ?? []);
  if (lacksSites) {
    const summary = "This database has joined other sites, which this node's file does not list.";
    own.push({ severity: 'warning', code: 'sites_not_listed', summary, advice: 'Add `site` and `sites` to the file.' });
  }
  return [
    ...own.map((verdict) => about('site', name ?? '', verdict)),
    ...links.flatMap((link) => {
      const verdict = judgeSiteLink(link);
      return verdict ? about('site', link.site, verdict) : [];
    }),
  ];
}

const CHECK_IDENTITY = 'Check identity and its database, then gateway.identity and BALLAST_GATEWAY_SECRET.';

/** Each summary is followed by the nodes' names, since one cause often strikes them all. */
const NODE_RULES: (Verdict & { holds(report: NodeReport): boolean })[] = [
  {
    holds: ({ unready }) => unready.includes('gateway'),
    severity: 'critical',
    code: 'gateway_not_ready',
    summary: 'The gateway cannot serve yet',
    advice: CHECK_IDENTITY,
  },
  {
    holds: ({ hasExpiredCertificate = false }) => hasExpiredCertificate,
    severity: 'critical',
    code: 'certificate_expired',
    summary: "A listener's TLS certificate has expired, so clients refuse to connect",
    advice: 'Renew the files that `listen` names, and send SIGHUP.',
  },
  {
    holds: ({ isKeyLost = false }) => isKeyLost,
    severity: 'critical',
    code: 'master_key_lost',
    summary: 'The file master.key is gone from dataDir, so Ballast cannot start again or restore a backup',
    advice: 'Put the file back from your copy. Do not stop Ballast before that: no new key opens this database.',
  },
  {
    holds: ({ isFeedDown, unready }) => isFeedDown && !unready.includes('gateway'),
    severity: 'warning',
    code: 'feed_down',
    summary: 'The gateway hears no revocations, and serves on what it last heard',
    advice: CHECK_IDENTITY,
  },
  {
    holds: ({ isStateUnsaved = false }) => isStateUnsaved,
    severity: 'warning',
    code: 'state_unsaved',
    summary: "The gateway's state file cannot be written, so after a restart in an outage it would refuse every user",
    advice: 'Check that dataDir is writable, and that its disk has room.',
  },
  {
    holds: ({ missingWorkers }) => missingWorkers > 0,
    severity: 'warning',
    code: 'workers_missing',
    summary: "Some of the gateway's workers do not serve",
    advice: 'They are started again by themselves. The log says why they ended.',
  },
  {
    holds: ({ isRedisDown }) => isRedisDown,
    severity: 'warning',
    code: 'redis_down',
    summary: 'Redis does not answer, so rate limits are counted by each process alone',
    advice: 'Bring Redis back.',
  },
];

function aboutNodes(names: string[], { severity, code, summary, advice }: Verdict): Alert[] {
  const where = some(names);
  return names.length === 0 ? [] : [about('node', where, { severity, code, summary: `${summary}: ${where}.`, advice })];
}

function nodeAlerts({ nodes, live, crashed }: Fleet): Alert[] {
  const namesOf = (found: { name: string }[]): string[] => found.map(({ name }) => name);
  return [
    ...NODE_RULES.flatMap((rule) => aboutNodes(namesOf(live.filter(rule.holds)), rule)),
    ...aboutNodes(namesOf(nodes.filter(({ state }) => state === 'silent')), {
      severity: 'warning',
      code: 'node_silent',
      summary: 'Reports have stopped without a shutdown',
      advice: 'Check that the process runs and reaches identity or the database. It is forgotten after 15 minutes.',
    }),
    ...aboutNodes(crashed, {
      severity: 'warning',
      code: 'node_restarted',
      summary: 'A process ended without a shutdown in the last 15 minutes, and was started again',
      advice: 'Look at the grouped errors, and at whether it ran out of memory.',
    }),
  ];
}

const CLOCKS = [
  { role: 'gateway', reference: "identity's", effect: 'The gateway may refuse new tokens, or pass expired ones.' },
  {
    role: 'identity',
    reference: "its database's",
    effect: 'Tokens, codes and sessions may begin or end at the wrong time.',
  },
] as const;

function clockAlerts({ live }: Fleet): Alert[] {
  return live.flatMap(({ name, clockAhead }) =>
    CLOCKS.flatMap(({ role, reference, effect }) => {
      const ahead = (clockAhead?.[role] ?? 0) * SECOND;
      const fault = clockFault(ahead, reference);
      if (!fault) return [];
      return about('node', name, {
        severity: Math.abs(ahead) < MINUTE ? 'warning' : 'critical',
        code: 'clock_wrong',
        summary: `On ${name}, ${fault}. ${effect}`,
        advice: 'Find out which of the two clocks is wrong, and run NTP on every machine.',
      });
    }),
  );
}

/** A fallback, so that a fault in a node's health is shown even if no rule above covers it. */
function unexplainedFaults({ live }: Fleet): Alert[] {
  return live
    .filter(({ faults }) => faults.length > 0)
    .map(({ name, faults }) =>
      about('node', name, {
        severity: 'warning',
        code: 'node_degraded',
        summary: `${name} reports: ${faults.join('; ')}.`,
        advice: 'Read its log.',
      }),
    );
}

function batteryAlerts({ battery }: Fleet, now: number): Alert[] {
  if (!battery.on) return [];
  const isManual = battery.until > now;
  const how = isManual ? `until ${timestamp(battery.until)}` : 'by itself';
  const summary = `The battery is on ${how}: expired tokens pass while identity is unavailable.`;
  const advice = isManual ? 'Run `ballast battery off` once logins work.' : 'It goes off when identity is back.';
  return [about('battery', '', { severity: 'warning', code: 'battery_on', summary, advice })];
}

function errorAlerts({ recentErrors }: Findings): Alert[] {
  if (recentErrors === 0) return [];
  const summary = `Kinds of unexpected error in the last ${RECENT_ERRORS / MINUTE} minutes: ${recentErrors}.`;
  const advice = 'Read them in the console or at /api/v1/errors, and dismiss those that are dealt with.';
  return [about('errors', '', { severity: 'warning', code: 'exceptions', summary, advice })];
}

export function siteAlerts(findings: Findings, fleet: Fleet): Alert[] {
  const causes = [
    ...shardAlerts(findings, fleet),
    ...writeAlerts(fleet),
    ...replicationAlerts(findings.site),
    ...clockAlerts(fleet),
    ...nodeAlerts(fleet),
  ];
  return [
    ...(causes.length > 0 ? causes : unexplainedFaults(fleet)),
    ...batteryAlerts(fleet, findings.now),
    ...errorAlerts(findings),
  ];
}
