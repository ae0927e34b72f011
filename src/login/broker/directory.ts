import { LdapConnector } from '../../connectors/ldap-connector.js';
import { idOfSubject } from '../../realms/federation/identity.js';
import { owesPassword } from '../../realms/federation/vouching.js';
import type { User } from '../../realms/kinds/users.js';
import { asUnavailable } from '../delegated-verifier.js';
import type { RequestContext } from '../request-context.js';

/**
 * Why a directory's user may not sign in through a provider, if that is so. A federated identity must stop working when
 * the directory disables its user. Only LDAP with a service account can be asked about that without the user's
 * password.
 */
export async function directoryRefusal(
  { realm, connectors }: RequestContext,
  user: User | undefined,
): Promise<'disabled' | 'password_needed' | undefined> {
  if (!user?.delegated) return undefined;
  const connector = connectors.of(realm);
  if (connector instanceof LdapConnector && connector.canSearch) {
    const id = idOfSubject(user.delegated.subject) ?? user.id;
    const person = (await connector.findPeople([id]).catch(asUnavailable)).find((found) => found.id === id);
    if (!person || person.isDisabled(realm.store.now)) return 'disabled';
    if (!person.hidesExpiry) return undefined;
  }
  return (await owesPassword(realm, user)) ? 'password_needed' : undefined;
}
