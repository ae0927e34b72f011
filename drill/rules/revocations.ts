import { type Fault, type History, type Probe, type Revocation, seconds } from '../history.js';

/** docs/cluster.md: a node that has not read the journal for a second reads it before it uses a cache again. */
export const NEWS_BOUND = 1000;
/** docs/sites.md: if the node that merges dies, another takes over within this time. */
const TAKE_OVER = 5000;

/** Until when the fault keeps news of a revocation from a probe's server, if it lies on the way there. */
function inTheWayUntil(fault: Fault, revocation: Revocation, probe: Probe): number | undefined {
  const [isAtSource, isAtProbe] = [fault.site === revocation.site, fault.site === probe.site];
  switch (fault.kind) {
    case 'cut-link':
    case 'silence-link':
    case 'clash-in-split':
      return revocation.site === probe.site ? undefined : fault.to;
    case 'stop-database':
    case 'restart-in-outage':
      return isAtSource || isAtProbe ? fault.to : undefined;
    case 'kill-node':
      return isAtSource || isAtProbe ? Math.min(fault.to, fault.from + TAKE_OVER) : undefined;
    case 'kill-gateway':
    case 'fill-disk':
      return (isAtSource && !revocation.isCommitted) || (isAtProbe && probe.role === 'gateway') ? fault.to : undefined;
    case 'hang-tenant':
    case 'skew-clock':
      return undefined;
  }
}

/** For how long the way had been clear when the probe began. A fault that strikes during the probe does not count. */
export function timeToHear(faults: Fault[], revocation: Revocation, probe: Probe): number {
  let [longest, clearSince] = [0, revocation.at];
  for (const fault of faults) {
    const end = inTheWayUntil(fault, revocation, probe);
    if (fault.from > probe.from || end === undefined) continue;
    longest = Math.max(longest, fault.from - clearSince);
    clearSince = Math.max(clearSince, end);
  }
  return Math.max(longest, probe.from - clearSince);
}

function objection(faults: Fault[], revocation: Revocation, probe: Probe, slack: number): string | undefined {
  if (probe.role === 'identity' && probe.site === revocation.site && revocation.isCommitted) {
    return 'at the site that had committed its end';
  }
  const hadRefused = revocation.probes.some(
    ({ outcome, site, role, credential, to }) =>
      outcome === 'refused' &&
      to < probe.from &&
      [site, role, credential].join() === [probe.site, probe.role, probe.credential].join(),
  );
  // A gateway that is killed may not have saved the last thing that it heard.
  const mayHaveForgotten = faults.some(
    ({ kind, site, from, to }) =>
      kind === 'kill-gateway' && probe.role === 'gateway' && site === probe.site && from < probe.to && probe.from < to,
  );
  if (hadRefused && !mayHaveForgotten) return 'after it had been refused there';
  const time = timeToHear(faults, revocation, probe);
  return time > NEWS_BOUND + slack ? `after ${seconds(time)} with nothing in the way` : undefined;
}

export function lateAcceptances({ faults, revocations }: History, slack: number): string[] {
  return revocations.flatMap((revocation) =>
    revocation.probes.flatMap((probe) => {
      const reason = probe.outcome === 'served' && objection(faults, revocation, probe, slack);
      if (!reason) return [];
      const ended = `${revocation.session}, ended by ${revocation.way} at ${revocation.site}`;
      return `${seconds(probe.from)}: ${probe.role} at ${probe.site} took the ${probe.credential} of ${ended}, ${reason}`;
    }),
  );
}
