/** Names that several of an export's users hold, who may be written in different transactions. */
import { digest } from '../../crypto/secret.js';
import { nameKind } from '../../realms/kinds/users.js';
import { holdersOf, moveNames, OTHERS } from '../../realms/users/names.js';
import type { Transaction } from '../../store/transaction.js';
import type { PlannedUser } from '../plan/users/planned-user.js';
import type { Roster } from '../plan/users/roster.js';

/** A record is rewritten whole for each new holder. So that of an address such as noreply@ lists only `OTHERS`. */
export const MAX_LISTED_HOLDERS = 100;

/** Whether someone in Ballast has the name. Users may share one only where the export has it so. */
export async function isHeldByStranger(
  transaction: Transaction,
  roster: Roster,
  name: string,
  isUsername: boolean,
): Promise<boolean> {
  const { asUsername, asEmail } = await holdersOf(transaction, name);
  const isStranger = (id: string): boolean => id !== OTHERS && !roster.holds(id, name);
  return (isUsername && asUsername.length > 0) || [...asUsername, ...asEmail].some(isStranger);
}

export async function claimNames(transaction: Transaction, roster: Roster, { id, fields }: PlannedUser): Promise<void> {
  const { username, email } = fields;
  const holders = email ? roster.holderCount(email.address) : 0;
  await moveNames(transaction, id, {}, { username, email: holders > MAX_LISTED_HOLDERS ? undefined : email?.address });
  if (!email || holders === 1) return;
  const { asEmail } = await holdersOf(transaction, email.address);
  if (!asEmail.includes(OTHERS)) await moveNames(transaction, OTHERS, {}, { email: email.address });
}

/** For names all of whose holders have been written. */
export async function settleNames(transaction: Transaction, names: string[]): Promise<void> {
  const records = await Promise.all(names.map((name) => transaction.get(nameKind, digest(name))));
  for (const [index, email] of names.entries()) {
    if (records[index]?.asEmail.some(({ holder }) => holder === OTHERS))
      await moveNames(transaction, OTHERS, { email }, {});
  }
}
