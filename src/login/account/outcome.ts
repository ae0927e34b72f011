/** What the account page says about the button that led back to it. */
import { queryOf } from '../../http/form.js';
import type { Realm } from '../../realms/realm.js';
import { accountUrl, viaAccount } from '../flow.js';
import type { RequestContext } from '../request-context.js';
import type { Showing } from '../show.js';

const OUTCOMES = {
  saved: { notice: 'account.saved' },
  resent: { notice: 'verify.resent' },
  expired: { alert: 'signIn.expired' },
  throttled: { alert: 'common.throttled' },
} satisfies Record<string, Pick<Showing, 'notice' | 'alert'>>;

export function outcomeUrl(realm: Realm, outcome: keyof typeof OUTCOMES): string {
  return `${accountUrl(realm)}?${outcome}`;
}

/** The same, with a button to the app that the user came from, if that is known. */
export function outcomeWithApp(context: RequestContext, outcome: keyof typeof OUTCOMES, appUrl?: string): string {
  return appUrl ? `${viaAccount(context, appUrl).returnTo.url}&${outcome}` : outcomeUrl(context.realm, outcome);
}

export function outcomeOf({ request }: RequestContext): Pick<Showing, 'notice' | 'alert'> | undefined {
  return Object.entries(OUTCOMES).find(([outcome]) => queryOf(request).has(outcome))?.[1];
}
