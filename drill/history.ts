/** All that a drill saw. It is plain data, and its times are milliseconds on the drill's own monotonic clock. */

export interface Span {
  from: number;
  to: number;
}

/** These may strike together. They are undone in the opposite order. */
export const SIMPLE_FAULT_KINDS = [
  'kill-node',
  'kill-gateway',
  'stop-database',
  'cut-link',
  'silence-link',
  'hang-tenant',
  'skew-clock',
] as const;
/** The others have several steps, which need the rest to be working. So they strike alone. */
export const FAULT_KINDS = [...SIMPLE_FAULT_KINDS, 'fill-disk', 'restart-in-outage', 'clash-in-split'] as const;
export type FaultKind = (typeof FAULT_KINDS)[number];

/** It lasts from just before the strike until everything has recovered. */
export interface Fault extends Span {
  kind: FaultKind;
  site: string;
  description: string;
  undoneAt: number;
}

/** `refused` makes a client throw its credential away. After `unavailable` it tries again. */
export type Outcome = 'served' | 'refused' | 'unavailable' | 'unexpected';

export interface Call extends Span {
  site: string;
  outcome: Outcome;
  /** The answer or the error, unless it was served. */
  detail?: string;
}

export const TRAFFIC_KINDS = [
  'login',
  'cookie',
  'bearer',
  'code',
  'refresh',
  'revoke',
  'write',
  'healthy tenant',
  'faulty tenant',
] as const;
export type TrafficKind = (typeof TRAFFIC_KINDS)[number];

/** A call with a good credential. */
export interface HonestCall extends Call {
  traffic: TrafficKind;
}

/** A credential of an ended session, shown at a gateway or an identity node. */
export interface Probe extends Call {
  role: 'gateway' | 'identity';
  credential: string;
}

export interface Revocation {
  session: string;
  way: string;
  /** Where and when it was acknowledged. */
  site: string;
  at: number;
  /** False if a gateway acknowledged it, which it also does while identity is down. */
  isCommitted: boolean;
  probes: Probe[];
}

/** Every try to spend one single-use token. */
export interface Spend {
  token: 'code' | 'refresh token';
  tries: Call[];
}

export interface Fields {
  lastName: string;
  username?: string;
  firstName?: string;
  email?: string;
  enabled?: boolean;
  roles?: string[];
}

export interface Write {
  site: string;
  /** Missing for a creation. */
  userId: string | undefined;
  /** Missing for a deletion. */
  fields: Fields | undefined;
  isAcknowledged: boolean;
}

/** One change of a user's row at one site, as a trigger saw it. They are in order. */
export interface RowChange {
  id: string;
  before: string;
  after: string;
}

export interface SiteAtEnd {
  users: (Fields & { id: string })[];
  conflicts: { record: string; field: string; values: { value: unknown }[] }[];
  changes: RowChange[];
}

/** What a gateway said to two tokens that it had seen before, once it had restarted with no identity to ask. */
export interface Restart {
  gateway: string;
  wasDiskFull: boolean;
  good: Call;
  revoked: Call;
}

/** What one site deleted in a split while the other used it, as a site shows it once the names are made again. */
export interface Deletion {
  site: string;
  /** Of the role, the group and the realm. */
  name: string;
  /** Of the user who was given the role and the group. */
  roles: string[];
  groups: string[];
  usersInRealm: string[];
}

/** Whom an app was told that a user is. */
export interface Introduction {
  site: string;
  userId: string;
  username: string;
  email: string | undefined;
}

export interface History {
  faults: Fault[];
  calls: HonestCall[];
  revocations: Revocation[];
  spends: Spend[];
  writes: Write[];
  restarts: Restart[];
  deletions: Deletion[];
  introductions: Introduction[];
  /** By site: what became of the writes. */
  written: Record<string, SiteAtEnd>;
  /** By site: every record that replicates, at the end. */
  records: Record<string, Record<string, unknown>>;
}

export function emptyHistory(): History {
  return {
    faults: [],
    calls: [],
    revocations: [],
    spends: [],
    writes: [],
    restarts: [],
    deletions: [],
    introductions: [],
    written: {},
    records: {},
  };
}

export function overlaps(one: Span, other: Span): boolean {
  return one.from <= other.to && other.from <= one.to;
}

export function unservedSince({ calls }: History, time: number): TrafficKind[] {
  const served = calls.filter(({ outcome, from }) => outcome === 'served' && from > time);
  return TRAFFIC_KINDS.filter((kind) => !served.some(({ traffic }) => traffic === kind));
}

export function seconds(milliseconds: number): string {
  return `${(milliseconds / 1000).toFixed(2)} s`;
}
