/**
 * One pass over the users who sign in through a system that does not report leavers: an identity provider, or a
 * password server that cannot be searched. Such a system's confirmation of a user holds for a term, which a refresh
 * token renews silently. When the term runs out, the user's sessions end and their mapped roles lapse. That waits while
 * the system is down, since nobody could sign in again.
 */

import { isSocial } from '../config/social-providers.js';
import { CallFault } from '../outbound/call-fault.js';
import { batchesOf } from '../queues/batches.js';
import {
  confirmFederatedIdentity,
  hasMappedRoles,
  keepRefreshToken,
  lapseFederatedIdentity,
  refreshTokenOf,
} from '../realms/federation/federated-vouching.js';
import { findProvider, providerSettings } from '../realms/federation/providers.js';
import { isRechecked } from '../realms/federation/recheck-schedule.js';
import {
  delegateTerm,
  isOverdue,
  isReportedByScim,
  isTimeToAsk,
  mustVouchFor,
  owesPassword,
  providerTerm,
} from '../realms/federation/vouching.js';
import type { Session } from '../realms/kinds/sessions.js';
import { type FederatedIdentity, identityKind, type User, userKind } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import { allSessions, endInBatches } from '../realms/sessions/sessions.js';
import { findFederatedUser, isFederatedOnly } from '../realms/users/federated-identities.js';
import type { Transaction } from '../store/transaction.js';
import type { Log } from '../telemetry/log.js';
import type { Connectors } from './connectors.js';
import { brokeredIdentityOf } from './providers/brokered-identity.js';
import { describeWithheld } from './providers/withheld-claims.js';
import { usersWithSessions } from './signed-in-users.js';

const USERS_PER_PAGE = 200;
/** Leaves most of a provider's bulkhead to logins. */
const IDENTITIES_AT_ONCE = 10;
/** Stands for the realm's password server where an alias is expected. No provider has this alias. */
const OWN_SERVER = '';

/**
 * Ends a user's sessions because they have not shown their password within the term. A session that came from a legacy
 * system is left for that system to end.
 */
export async function endForLackOfPassword(realm: Realm, user: User, log: Log): Promise<void> {
  const sessions = (await allSessions(realm, user)).filter(({ start }) => !realm.legacy || start.legacy === undefined);
  await endUnvouched(realm, user, sessions, log);
}

async function endUnvouched(realm: Realm, user: User, sessions: Session[], log: Log, provider?: string): Promise<void> {
  if (sessions.length === 0) return;
  await endInBatches(realm, sessions);
  log.info(
    { realm: realm.name, userId: user.id, provider, reason: 'not_vouched' },
    "a recheck ended a user's sessions",
  );
}

export class VouchingRound {
  /** By alias. Each system is probed at most once in a round. */
  readonly #workedAt = new Map<string, Promise<number>>();
  /** The providers that have failed in this round, and are asked nothing more. */
  readonly #down = new Set<string>();
  #hasOpenTerms = false;

  constructor(
    private readonly realm: Realm,
    private readonly connectors: Connectors,
    private readonly log: Log,
  ) {}

  /**
   * Tells whether any federated identity's term is still running. One may be even after its provider has been removed.
   */
  async run(): Promise<boolean> {
    const { store } = this.realm;
    for await (const users of usersWithSessions(this.realm, USERS_PER_PAGE)) {
      for (const user of users) await this.#reviewPassword(user);
      for (const ids of batchesOf(
        users.flatMap(({ identities }) => identities),
        USERS_PER_PAGE,
      )) {
        await this.#reviewIdentities(await store.find(identityKind, { ids }));
      }
    }
    // Users without a session are checked too, since they could sign in some other way and still have their mapped
    // roles.
    for await (const federatedIdentities of store.pages(identityKind, { containing: '"given":' })) {
      await this.#reviewIdentities(federatedIdentities.filter(hasMappedRoles));
    }
    return this.#hasOpenTerms;
  }

  async #reviewPassword(user: User): Promise<void> {
    const { realm } = this;
    const { delegate } = realm;
    if (!delegate || isRechecked(realm.delegate) || !(await owesPassword(realm, user))) return;
    if ((await this.#lastWorked(OWN_SERVER)) > user.vouchedAt + delegateTerm(delegate)) {
      await endForLackOfPassword(realm, user, this.log);
    }
  }

  async #reviewIdentities(federatedIdentities: FederatedIdentity[]): Promise<void> {
    const due: FederatedIdentity[] = [];
    for (const federated of federatedIdentities) {
      const provider = await providerSettings(this.realm, federated.identity.alias);
      if (!mustVouchFor(this.realm, provider, federated)) continue;
      if (isTimeToAsk(federated.vouchedAt, providerTerm(provider), this.realm.store.now)) due.push(federated);
      this.#hasOpenTerms ||= !federated.lapsed;
    }
    for (const batch of batchesOf(due, IDENTITIES_AT_ONCE))
      await Promise.all(batch.map((federated) => this.#reviewIdentity(federated)));
  }

  async #reviewIdentity(federated: FederatedIdentity): Promise<void> {
    const { realm } = this;
    const { store } = realm;
    const { alias, subject } = federated.identity;
    // A federated identity from an import or an earlier version has never been confirmed, so its term starts now.
    if (federated.vouchedAt === 0) {
      return this.#change(federated, (transaction) =>
        transaction.patch(identityKind, federated.id, { vouchedAt: store.now }),
      );
    }
    const term = providerTerm(await providerSettings(realm, alias));
    const hasRunOut = isOverdue(federated.vouchedAt, term, store.now);
    // Two sites that use one refresh token at once would look like a theft to the provider.
    const mayAsk = federated.refreshToken && (hasRunOut || federated.refreshToken.home === store.site);
    const user = mayAsk || hasRunOut ? await findFederatedUser(store, alias, subject) : undefined;
    if (!user || (await isReportedByScim(realm, store, user, alias))) return;
    if (mayAsk) await this.#askAgain(federated);
    if (hasRunOut) await this.#lapse(federated, user, term);
  }

  /** A refusal ends nothing yet: the token may only have expired, and the user has the rest of the term to sign in. */
  async #askAgain(federated: FederatedIdentity): Promise<void> {
    const { realm, log } = this;
    const { alias, subject } = federated.identity;
    const settings = await findProvider(realm, alias);
    // Read again, since the page of records that this one came from may be minutes old.
    const current = await realm.store.get(identityKind, federated.id);
    const token = current?.vouchedAt === federated.vouchedAt ? refreshTokenOf(realm, current) : undefined;
    if (!settings || token === undefined || this.#down.has(alias)) return;
    try {
      const answer = await (await this.connectors.providerOf(realm, alias))?.refresh?.(realm, token);
      if (answer?.outcome !== 'accepted' || answer.asserted.subject !== subject) {
        return await this.#change(federated, (transaction) =>
          transaction.patch(identityKind, federated.id, { refreshToken: null }),
        );
      }
      const brokered = await brokeredIdentityOf(realm, settings, answer.asserted);
      const about = { realm: realm.name, provider: alias, userId: federated.identity.userId };
      if (brokered.withheld)
        log.warn({ ...about, ...describeWithheld(brokered.withheld) }, 'a recheck got only part of an answer');
      await this.#change(federated, (transaction, user) =>
        brokered.withheld
          ? keepRefreshToken(realm, transaction, brokered)
          : confirmFederatedIdentity(realm, transaction, user, brokered),
      );
    } catch (err) {
      if (!(err instanceof CallFault)) throw err;
      // The call may have failed for this user alone, so a probe decides whether the provider is down.
      if ((await this.#lastWorked(alias)) !== Infinity) this.#down.add(alias);
    }
  }

  async #lapse(federated: FederatedIdentity, user: User, term: number): Promise<void> {
    const { realm } = this;
    const { alias } = federated.identity;
    const provider = await providerSettings(realm, alias);
    // A session that was migrated from Keycloak names no provider. It counts as this provider's if that is a company's
    // and the account has no login of its own.
    const isOnlyBasis = provider !== undefined && !isSocial(provider) && isFederatedOnly(user);
    const sessions = (await allSessions(realm, user)).filter(({ start }) =>
      start.provider === undefined ? isOnlyBasis : start.provider === alias,
    );
    const isUnchanged = async (): Promise<boolean> =>
      (await realm.store.get(identityKind, federated.id))?.vouchedAt === federated.vouchedAt;
    if ((sessions.length === 0 && !hasMappedRoles(federated)) || !(await isUnchanged())) return;
    if ((await this.#lastWorked(alias)) <= federated.vouchedAt + term || !(await isUnchanged())) return;
    await endUnvouched(realm, user, sessions, this.log, alias);
    await this.#change(federated, lapseFederatedIdentity);
  }

  /** Does nothing if the federated identity has gone, or if a login has renewed it since it was read. */
  async #change(
    { id, identity, vouchedAt }: FederatedIdentity,
    change: (transaction: Transaction, user: User, federated: FederatedIdentity) => Promise<unknown>,
  ): Promise<void> {
    await this.realm.store.transact(async (transaction) => {
      const [federated, user] = await Promise.all([
        transaction.get(identityKind, id),
        transaction.get(userKind, identity.userId),
      ]);
      if (user?.identities.includes(id) && federated?.vouchedAt === vouchedAt)
        await change(transaction, user, federated);
    });
  }

  /** The latest time at which a system is known to have let users sign in. */
  #lastWorked(alias: string): Promise<number> {
    const known = this.#workedAt.get(alias) ?? this.#probe(alias);
    this.#workedAt.set(alias, known);
    return known;
  }

  /** A provider that is disabled or removed counts as working, so that its users' terms run out. */
  async #probe(alias: string): Promise<number> {
    const { realm, connectors } = this;
    try {
      if (alias !== OWN_SERVER) await (await connectors.providerOf(realm, alias))?.probe(realm);
      else {
        const results = (await connectors.of(realm)?.probe()) ?? [];
        if (results.every(({ fault }) => fault)) throw results[0]?.fault;
      }
      return Infinity;
    } catch (err) {
      if (!(err instanceof CallFault)) throw err;
      this.log.warn({ err, realm: realm.name, provider: alias || undefined }, 'a recheck could not reach a server');
      // Some servers answer a made-up user or code with an error, and work well for real ones.
      return err.code === 'bad_reply' || err.code === 'bind' ? this.#latestVouch(alias) : 0;
    }
  }

  async #latestVouch(alias: string): Promise<number> {
    const { realm } = this;
    let latest = 0;
    if (alias === OWN_SERVER) {
      for await (const users of usersWithSessions(realm, USERS_PER_PAGE)) {
        for (const { vouchedAt } of users) latest = Math.max(latest, vouchedAt);
      }
      return latest;
    }
    for await (const federatedIdentities of realm.store.pages(identityKind, { containing: `"alias":"${alias}"` })) {
      for (const { vouchedAt } of federatedIdentities) latest = Math.max(latest, vouchedAt);
    }
    return latest;
  }
}
