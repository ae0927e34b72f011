/** A merge can change whom a name means. `users/published-user.ts` keeps the name from everyone else from then on. */
import { isDeepStrictEqual } from 'node:util';
import { digest } from '../../crypto/secret.js';
import type { Claim } from '../../store/records/fields.js';
import type { RecordOf } from '../../store/records/kind.js';
import type { Transaction } from '../../store/transaction.js';
import { nameKind, type User, userKind } from '../kinds/users.js';
import { raiseUserEpoch } from '../revocations/epochs.js';
import { namesOf, userNamed } from '../users/names.js';

function claimsIn(record: RecordOf<typeof nameKind> | undefined): Claim[] {
  return record ? [...record.asUsername, ...record.asEmail] : [];
}

function listedNames(user: User | undefined): string[] {
  return Object.values(user ? namesOf(user) : {}).filter((name) => name !== undefined);
}

/** A claim counts only once its user has the name too, and either of the two records may arrive first. */
function changedNameIds(transaction: Transaction): Set<string> {
  const ofUsers = transaction.changes(userKind).flatMap(({ before, after }) => {
    const [had, has] = [listedNames(before), listedNames(after)];
    return isDeepStrictEqual(had, has) ? [] : [...had, ...has].map((name) => digest(name));
  });
  return new Set([...transaction.changes(nameKind).map(({ id }) => id), ...ofUsers]);
}

async function followName(transaction: Transaction, nameId: string): Promise<void> {
  const { asFound } = transaction;
  const claims = claimsIn(await transaction.get(nameKind, nameId));
  const holders = new Set([...claims, ...claimsIn(await asFound.get(nameKind, nameId))].map(({ holder }) => holder));
  if (holders.size < 2) return;
  const users = await Promise.all([...holders].map((id) => transaction.get(userKind, id)));
  const name = users.flatMap(listedNames).find((listed) => digest(listed) === nameId);
  if (name === undefined) return;
  const [was, is] = await Promise.all([userNamed(asFound, name, true), userNamed(transaction, name, true)]);
  if (was?.id === is?.id) return;
  for (const user of [was, is]) if (user) await transaction.touch(userKind, user.id);

  // Its tokens, and its sessions at apps, still bear the name. Only the site that gave the name out ends them: a new
  // site that copies the users one after another must sign nobody out.
  const loser = users.find((user) => user?.id === was?.id && listedNames(user).includes(name));
  const site = claims.find(({ holder }) => holder === loser?.id)?.site;
  const isOursToEnd = site !== undefined && !transaction.peers.includes(site);
  const hasLostToAnotherSite = claims.some((claim) => claim.holder === is?.id && claim.site !== site);
  if (loser && isOursToEnd && hasLostToAnotherSite) await raiseUserEpoch(transaction, loser.id);
}

/** Signs out a user who has lost a name to another site's, and has the gateways read both accounts again. */
export async function followNamesakes({ transaction }: { transaction: Transaction }): Promise<void> {
  await Promise.all([...changedNameIds(transaction)].map((nameId) => followName(transaction, nameId)));
}
