/**
 * What apps are told of a user. Tokens, userinfo, introspection, SAML and the gateways all take the user from here.
 *
 * Apps key their own accounts by username or address, and two users can come to have the same one: across a split, by
 * an import, or from a provider that does not verify addresses. A name goes out only with the one user whom it means.
 */
import { type User, userKind } from '../kinds/users.js';
import type { Realm } from '../realm.js';
import { formerName, isReserved, meansUser, namesOf, userFormerlyNamed } from './names.js';

/** An unverified address that more users have than this goes out with none of them. */
const MAX_HOLDERS = 100;

/** The clients `Shop` and `shop` give their accounts one username. It means the older account. */
async function serviceAccountNamed(realm: Realm, name: string): Promise<User | undefined> {
  if (!isReserved(name)) return undefined;
  const ids = await realm.clients.accountsNamed(name);
  const accounts = await Promise.all(ids.map((id) => realm.serviceAccounts.get(id)));
  return accounts
    .filter((account): account is User => account?.username === name)
    .sort((first, second) => first.createdAt - second.createdAt || (first.id < second.id ? -1 : 1))[0];
}

/**
 * Decides who has a name for which there is no claim in `nameKind`. If one of its holders should have a claim, that is
 * still at another site, and the name means nobody yet. Otherwise it is an unverified address from a provider, which
 * makes no claim. It then stays with whoever got the address first.
 */
async function isFirstHolder({ store }: Realm, user: User, name: string): Promise<boolean> {
  const holders = await Promise.all(
    [{ username: name }, { email: name }].map((where) => store.find(userKind, { where, limit: MAX_HOLDERS + 1 })),
  );
  const rivals = holders.flat().filter(({ id }) => id !== user.id);
  if (rivals.length === 0) return true;
  const all = [user, ...rivals];
  if (all.length > MAX_HOLDERS || all.some((holder) => Object.values(namesOf(holder)).includes(name))) return false;
  const [own = 0, ...others] = await store.dryRun((transaction) =>
    Promise.all(all.map(({ id }) => transaction.writtenAt(userKind, id, 'email'))),
  );
  return others.every((other) => own < other);
}

async function isOwnName(realm: Realm, user: User, name: string): Promise<boolean> {
  const reservedFor = (await serviceAccountNamed(realm, name)) ?? (await userFormerlyNamed(realm.store, name));
  if (reservedFor) return reservedFor.id === user.id;
  return (await meansUser(realm.store, name, user.id)) ?? isFirstHolder(realm, user, name);
}

/** A username that means someone else becomes `former-` and the id, and such an address is left out. */
export async function publishedUser(realm: Realm, user: User): Promise<User> {
  const [hasUsername, hasAddress] = await Promise.all([
    isOwnName(realm, user, user.username),
    user.email && isOwnName(realm, user, user.email.address),
  ]);
  return {
    ...user,
    username: hasUsername ? user.username : formerName(user),
    email: hasAddress ? user.email : undefined,
  };
}
