/**
 * All that passes between identity and a gateway. Each call is a POST of JSON to identity's management
 * listener, under `/link/`, with `linkToken` as the bearer.
 */

import { z } from 'zod';
import type { Quota } from '../config/route.js';
import { MINUTE, SECOND } from '../config/values.js';
import type { Secret } from '../crypto/secret.js';
import type { Epoch, PublishedKey } from './access-token.js';
import type { BatterySwitch } from './battery.js';
import { delivery } from './report.js';

export const HEARTBEAT_INTERVAL = 2 * SECOND;
export const API_KEY_PREFIX = 'ballast_key_';
/** How long a parked form waits for its sender to sign in. */
export const STASHED_FORM_LIFE = 30 * MINUTE;

export function linkToken(gatewaySecret: Secret): string {
  return gatewaySecret.mac('link', '');
}

/**
 * Vouches that a gateway chose this redirect address. Identity then needs no list of the gateways'
 * origins, which are in a part of the file that it does not read.
 */
export function redirectProof(gatewaySecret: Secret, redirectUri: string): string {
  return gatewaySecret.mac('redirect', redirectUri);
}

/** Vouches that a gateway chose this address for the browser to come back to, after signing out at identity. */
export function logoutProof(gatewaySecret: Secret, returnUri: string): string {
  return gatewaySecret.mac('logout', returnUri);
}

const realm = z.string();

export const LINK_REQUESTS = {
  /** Answered with one `FeedMessage` a line, without end. */
  feed: z.object({
    realms: z.array(realm),
    templates: z.array(z.string()),
    /** Whether the gateway knows the message `changed`. An earlier release does not, and gets all facts again instead. */
    takesChanges: z.boolean().optional(),
  }),
  redeem: z.object({ realm, code: z.string(), verifier: z.string(), redirectUri: z.string() }),
  renew: z.object({ realm, refreshToken: z.string() }),
  logout: z.object({ realm, refreshToken: z.string() }),
  account: z.object({ realm, userId: z.string() }),
  /** For a public client, whose expired access token named this grant. */
  renewForApp: z.object({ realm, refreshToken: z.string(), clientId: z.string(), grantId: z.string() }),
  /** For an access token that the realm's old Keycloak issued. */
  checkKeycloakToken: z.object({ realm, accessToken: z.string() }),
  legacy: z.object({ realm, value: z.string(), ip: z.string(), userAgent: z.string().optional() }),
  park: z.object({ realm, address: z.string(), sealed: z.string() }),
  collect: z.object({ realm, id: z.string() }),
  spend: z.object({ realm, id: z.string(), until: z.int(), home: z.string().optional() }),
  revoke: z.object({ realm, id: z.string() }),
  shards: z.object({}),
  report: delivery,
  /** Needs no database, unless it reports an `episode` in which the battery let requests pass. */
  battery: z.object({
    current: z.object({ until: z.int(), setAt: z.int() }),
    episode: z.object({ from: z.int(), to: z.int() }).optional(),
  }),
};

export type LinkRequest<Call extends keyof typeof LINK_REQUESTS> = z.output<(typeof LINK_REQUESTS)[Call]>;

/** A refusal is a 200 with `null`. Any other status means that identity could not decide. */
export interface LinkReplies {
  redeem: Pass | null;
  renew: Pass | null;
  /**
   * Whether the logout is complete. If not, the browser should visit identity's: the session had ended, so that the browser
   * may have begun another since, or some of its apps can only be told in frames.
   */
  logout: boolean;
  account: Account | null;
  renewForApp: { accessToken: string; refreshToken: string } | null;
  /** `until` is when all of Keycloak's tokens stop passing, if the realm has set that. */
  checkKeycloakToken: { until?: number | undefined } | null;
  legacy: Pass | null;
  /** The id under which identity has stashed the parked form. */
  park: string | null;
  /** The parked form, still sealed. It is empty if it was already collected. */
  collect: string | null;
  /** Whether this was the first use. */
  spend: boolean;
  revoke: null;
  shards: ShardReach;
  /** Whether it was stored. If not, the gateway sends its exceptions again. */
  report: boolean;
  battery: BatterySwitch;
}

/** The names of the shards that answer one node, and of those that do not. */
export interface ShardReach {
  reached: string[];
  unreached: string[];
}

/** What the gateway seals into a browser's cookie. The access token holds no roles and no profile. */
export interface Pass {
  accessToken: string;
  refreshToken: string;
  /** When the session ends even if it is used. */
  endsAt: number;
  /** Set if the cookie must not outlast a restart of the browser. */
  endsWithBrowser?: true | undefined;
}

export interface Account {
  username: string;
  /** Only if it is verified. */
  email?: string;
  name?: string;
  realmRoles: string[];
  /** Each as `client:role`. */
  clientRoles: string[];
  groups: string[];
  attributes: Record<string, string[]>;
  /** The realm, or one of the user's roles, asks for a second factor. A login that was made without one must add it. */
  needsSecondFactor?: true | undefined;
  hasFactor?: true | undefined;
  /** Missing if an earlier release of identity sent the account. */
  basis?: AccountBasis | undefined;
}

/** The parts of its realm's setup that an account was worked out from. A gateway only compares these texts. */
export interface AccountBasis {
  topics: string[];
  /** The realm's `accountPolicy` at the time. */
  policy: string;
}

export type Revoked =
  { subject: 'session' | 'grant' | 'token'; id: string } | { subject: 'user' | 'client'; id: string; epoch: Epoch };

export type Revocation = Revoked & { until: number };

export interface ConsumerKey {
  id: string;
  digest: string;
  createdAt: number;
  expiresAt?: number | undefined;
}

export interface ConsumerFacts {
  /** How the message `changed` names the consumer. Missing if an earlier release of identity sent it. */
  id?: string | undefined;
  name: string;
  /** Tells it from an earlier consumer of the same name. */
  createdAt: number;
  roles: string[];
  rateLimit?: Quota | undefined;
  keys: ConsumerKey[];
}

export interface OwnFacts {
  issuer: string;
  enabled: boolean;
  template?: string | undefined;
  epoch: Epoch;
  keys: PublishedKey[];
  /** Where requests carry the old system's session. */
  legacy?: { cookie?: string | undefined; header?: string | undefined } | undefined;
  /** A digest of the settings that show in accounts. */
  accountPolicy?: string | undefined;
}

export interface RealmFacts extends OwnFacts {
  /** The enabled ones. */
  consumers: ConsumerFacts[];
}

/**
 * Each realm's snapshot stands between its `begin` and `end`, and a later `begin` starts it again. Changes may come at
 * any time. Revocations and epochs only ever add up, so repeats are harmless.
 */
export type FeedMessage =
  /** Without a shard, there is no such realm. */
  | { type: 'begin'; realm: string; shard?: string | undefined }
  | { type: 'end'; realm: string }
  /** The feed no longer follows this realm. */
  | { type: 'dropped'; realm: string }
  /** The realm has moved to one of the unavailable shards. */
  | { type: 'astray'; realm: string }
  /** The shard's realms count as not sent yet, so their snapshots must come again. */
  | { type: 'stale'; shard: string }
  /** No change events will come for the shard's realms, until a `synced` no longer lists the shard. */
  | { type: 'unavailable'; shard: string }
  | { type: 'realm'; realm: string; facts: RealmFacts }
  /** Part of a realm's setup has changed. That outdates the accounts with one of the topics, or with another `accountPolicy`. */
  | {
      type: 'changed';
      realm: string;
      topics: string[];
      facts?: OwnFacts | undefined;
      /** The gateway removes the consumers in `ids`, and adds those in `by`, which still exist and are enabled. */
      consumers: { ids: string[]; by: ConsumerFacts[] };
    }
  | { type: 'revoked'; realm: string; revocations: Revocation[] }
  /** Without `userIds`, every account in the realm may have changed. */
  | { type: 'accounts'; realm: string; userIds?: string[] }
  | { type: 'battery'; switch: BatterySwitch }
  /** All realms have been sent, except those on the `unavailable` shards. */
  | { type: 'synced'; unavailable?: string[] }
  /** `now` is by identity's clock. */
  | { type: 'heartbeat'; now?: number };
