/** What must follow when another site's records have been joined with this one's. It commits together with them. */

import { isDeepStrictEqual } from 'node:util';
import type { MasterKey } from '../../crypto/master-key.js';
import type { Replicated } from '../../sites/merger.js';
import type { Store } from '../../store/store.js';
import type { Transaction } from '../../store/transaction.js';
import { dispatchEvents, recordEvent } from '../audit/events.js';
import { scheduleRechecksOfChanged } from '../federation/recheck-schedule.js';
import { REPLICATED_KINDS } from '../kinds/all.js';
import type { AuditEvent } from '../kinds/audit.js';
import { isDeleting, realmKind } from '../kinds/realm-record.js';
import { clientEpochKind, resourceKind } from '../kinds/resources.js';
import { grantKind, receiptKind, type Session, sessionKind } from '../kinds/sessions.js';
import { keyKind } from '../kinds/signing-keys.js';
import { factorKind, userKind } from '../kinds/users.js';
import { emptyDeletedGroupsSoon } from '../provisioning/scim-members.js';
import { mendResources } from '../resources/after-merge.js';
import { Resources } from '../resources/resources.js';
import { keepTotals } from '../resources/totals.js';
import { forgetSessionsSoon, isBehindEpochs } from '../revocations/epochs.js';
import { announceUnlessRecent } from '../revocations/revocations.js';
import { REUSED_CODE } from '../sessions/codes.js';
import { passOnWithdrawals } from '../sessions/consents.js';
import { endGrant } from '../sessions/grants.js';
import { participantsOf, tellParticipants } from '../sessions/participants.js';
import { endSession } from '../sessions/sessions.js';
import { dropFederatedIdentities } from '../users/federated-identities.js';
import { dropClaims, holdersOf, moveNames, namesOf } from '../users/names.js';
import { clearDeletedRealm } from './deleted-realms.js';
import { followNamesakes } from './namesakes.js';

interface Merge {
  transaction: Transaction;
  shard: Store;
  masterKey: MasterKey;
  ownSite: string;
  audit(type: AuditEvent['type'], about?: Partial<AuditEvent>): void;
}

const STEPS: ((merge: Merge) => Promise<void>)[] = [
  clearDeletedRealm,
  acknowledgeKeys,
  endDoubleSpends,
  endGrantsOfReusedCodes,
  voidFactorsBehindReset,
  keepChosenNames,
  clearAfterDeletedUsers,
  followNamesakes,
  followResources,
  emptyDeletedGroupsSoon,
  passOnEndedSessions,
  passOnEpochs,
  passOnWithdrawals,
  followRealm,
];

export function replicatedRecords(masterKey: MasterKey): Replicated {
  return {
    kinds: REPLICATED_KINDS,
    async afterJoin(transaction, { shard, own, sender }) {
      const audit: Merge['audit'] = (type, about) => recordEvent(transaction, { type, ...about, site: sender });
      for (const step of STEPS) await step({ transaction, shard, masterKey, ownSite: own, audit });
      await dispatchEvents(transaction, masterKey);
    },
  };
}

/** A key signs only once every site has said that it has it. */
async function acknowledgeKeys({ transaction, ownSite }: Merge): Promise<void> {
  for (const { id, after } of transaction.changes(keyKind)) {
    if (!after?.awaited.includes(ownSite)) continue;
    await transaction.patch(keyKind, id, { awaited: { remove: [ownSite] }, arrivedAt: transaction.now });
  }
}

/** Two parties held the code, and either may be the thief. */
async function endDoubleSpends({ transaction, audit }: Merge): Promise<void> {
  for (const { id, after } of transaction.changes(grantKind)) {
    if (!after || after.redeemedAt.length < 2) continue;
    const session = await transaction.get(sessionKind, after.terms.sessionId);
    const sessionId = session?.start.offlineFrom ?? after.terms.sessionId;
    await endGrant(transaction, id);
    await endSession(transaction, sessionId);
    audit('merge.code_spent_twice', { userId: session?.start.userId, sessionId, clientId: after.terms.clientId });
  }
}

/**
 * The site that issued the code refused its use at a second site. As with any reused code, the first party's tokens end
 * too.
 */
async function endGrantsOfReusedCodes({ transaction }: Merge): Promise<void> {
  const grants = transaction.changes(grantKind).flatMap(({ id, before }) => (before ? [] : id));
  const reused = transaction
    .changes(receiptKind)
    .flatMap(({ id }) => (id.startsWith(REUSED_CODE) ? id.slice(REUSED_CODE.length) : []));
  const endIfBoth = async (id: string): Promise<void> => {
    if ((await transaction.get(receiptKind, REUSED_CODE + id)) && (await transaction.get(grantKind, id)))
      await endGrant(transaction, id);
  };
  await Promise.all([...new Set([...grants, ...reused])].map(endIfBoth));
}

/**
 * Removes factors that another site added without knowing of a password reset. The thief who caused the reset may have
 * added them.
 */
async function voidFactorsBehindReset({ transaction, audit }: Merge): Promise<void> {
  for (const { id, after } of transaction.changes(userKind)) {
    const voided = after?.factors.filter((factorId) => after.reset && !after.reset.factors.includes(factorId)) ?? [];
    if (voided.length === 0) continue;
    for (const factorId of voided) await transaction.delete(factorKind, factorId);
    await transaction.patch(userKind, id, { factors: { remove: voided } });
    audit('merge.factors_voided', { userId: id });
  }
}

/** The name that holds after a conflict may be one that the other site had given up. */
async function keepChosenNames({ transaction }: Merge): Promise<void> {
  for (const { id, after } of transaction.changes(userKind)) {
    if (!after || (await transaction.conflicts(userKind, id)).length === 0) continue;
    const { username, email } = namesOf(after);
    const lacks = async (name: string | undefined, role: 'asUsername' | 'asEmail'): Promise<string | undefined> =>
      name === undefined || (await holdersOf(transaction, name))[role].includes(id) ? undefined : name;
    const unclaimed = { username: await lacks(username, 'asUsername'), email: await lacks(email, 'asEmail') };
    await moveNames(transaction, id, {}, unclaimed);
  }
}

/** The site that deleted a user could not remove the names, links and factors that it had not heard of. */
async function clearAfterDeletedUsers({ transaction }: Merge): Promise<void> {
  for (const { id, before, after } of transaction.changes(userKind)) {
    if (!before || after) continue;
    await dropClaims(transaction, id, namesOf(before));
    await dropFederatedIdentities(transaction, before);
    for (const factorId of before.factors) await transaction.delete(factorKind, factorId);
  }
}

/** This site went on issuing tokens until now, and they may outlast the revocation that came with the change. */
async function passOnEndedSessions({ transaction, ownSite, audit }: Merge): Promise<void> {
  const deleted = transaction.changes(sessionKind).filter(({ before, after }) => before && !after);
  // A session that a raised epoch had already ended is only being cleaned up.
  const wasDead = await Promise.all(deleted.map(({ before }) => isBehindEpochs(transaction, before as Session)));
  const sessions = deleted.filter((_, index) => !wasDead[index]);
  const grants = transaction.changes(grantKind).filter(({ before, after }) => before && !after);
  await Promise.all([
    ...sessions.map(({ id }) => announceUnlessRecent(transaction, { subject: 'session', id })),
    ...grants.map(({ id }) => announceUnlessRecent(transaction, { subject: 'grant', id })),
  ]);
  for (const { before } of deleted) {
    const session = before as Session;
    // The other site may not have known of the apps that this one let in.
    tellParticipants(
      transaction,
      session,
      participantsOf(session).filter(({ site }) => site === ownSite),
    );
  }
  for (const { id, before } of sessions) audit('merge.session_ended', { userId: before?.start.userId, sessionId: id });
}

async function passOnEpochs({ transaction, audit }: Merge): Promise<void> {
  for (const { id, before, after } of transaction.changes(userKind)) {
    if (!before) continue;
    if (!after) audit('merge.user_deleted', { userId: id });
    else if (before.enabled && !after.enabled) audit('merge.user_disabled', { userId: id });
    const epoch = await transaction.counts(userKind, id, 'epoch');
    if (isDeepStrictEqual(epoch, before.epoch)) continue;
    await announceUnlessRecent(transaction, { subject: 'user', id, epoch });
    forgetSessionsSoon(transaction, id, epoch);
    audit('merge.user_signed_out', { userId: id });
  }
  for (const { id, before } of transaction.changes(clientEpochKind)) {
    const epoch = await transaction.counts(clientEpochKind, id, 'epoch');
    if (!before || isDeepStrictEqual(epoch, before.epoch)) continue;
    await announceUnlessRecent(transaction, { subject: 'client', id, epoch });
    audit('merge.client_signed_out', { clientId: id });
  }
}

async function followResources({ transaction, masterKey }: Merge): Promise<void> {
  const resources = Resources.of(transaction, masterKey);
  await mendResources(resources);
  // Jobs stay at their site, so each must check the realm's directory itself.
  await scheduleRechecksOfChanged(resources);
  if (!transaction.hasChanged(resourceKind) && !transaction.hasChanged(realmKind)) return;
  const realm = await transaction.get(realmKind, transaction.realm);
  if (realm && !isDeleting(realm)) await keepTotals(transaction);
}

async function followRealm({ transaction, audit }: Merge): Promise<void> {
  for (const { before, after } of transaction.changes(realmKind)) {
    if (!before || !after || isDeepStrictEqual(before.epoch, after.epoch)) continue;
    forgetSessionsSoon(transaction, null, after.epoch);
    audit('merge.realm_signed_out');
  }
}
