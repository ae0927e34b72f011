/** The provider may still have someone else's session in this browser, and answer for them with no page of its own. */
import type { FastifyReply } from 'fastify';
import { normalizeName } from '../../config/user.js';
import type { User } from '../../realms/kinds/users.js';
import { Links, PostButton } from '../controls.js';
import { switchUserUrl } from '../flow.js';
import type { RequestContext } from '../request-context.js';
import { show } from '../show.js';
import { brokerPath } from './addresses.js';
import { isFromEarlier } from './answer.js';
import type { Welcome } from './broker-state.js';
import { providerName } from './pages.js';

/** Whether the provider returned someone whom neither it nor Ballast knows by the address that was typed. */
export function isOtherUser(welcome: Welcome, linked: User | undefined): boolean {
  const { typed, outsider: brokered, authenticatedAt } = welcome;
  if (typed === undefined) return false;
  const names = [brokered.email?.address, brokered.knownAs, brokered.subject, linked?.email?.address, linked?.username];
  const addresses = names.filter((name): name is string => name?.includes('@') === true).map(normalizeName);
  if (addresses.length > 0) return !addresses.includes(normalizeName(typed));
  // With no address to compare, only a login that was made just now is sure to be by the person who typed.
  return authenticatedAt === undefined || isFromEarlier(welcome, authenticatedAt);
}

/** Going on is offered too, since one person may have several addresses. */
export async function showOtherUser(
  context: RequestContext,
  { alias, flow, typed = '', outsider: brokered }: Welcome,
  key: string,
): Promise<FastifyReply> {
  const name = brokered.email?.address ?? brokered.knownAs ?? brokered.subject;
  const values = { provider: await providerName(context, alias), typed, name };
  const action = context.realm.issuer + brokerPath('otherUser', alias, key);
  return show(context, { title: 'broker.otherTitle', intro: 'broker.otherText', values }, ({ say }) => (
    <>
      <PostButton action={action}>{say('broker.signInAs', values)}</PostButton>
      <PostButton action={action} fields={{ accept: 'true' }} look="quiet">
        {say('broker.continueAs', values)}
      </PostButton>
      <Links to={[[switchUserUrl(context, flow), say('common.backToSignIn')]]} />
    </>
  ));
}
