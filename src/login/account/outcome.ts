/** What the account page says about the button that led back to it. */
import { queryOf } from '../../http/form.js';
import type { Realm } from '../../realms/realm.js';
import { accountUrl } from '../flow.js';
import type { Showing } from '../show.js';
import type { Visit } from '../visit.js';

const OUTCOMES = {
  saved: { news: 'account.saved' },
  resent: { news: 'verify.resent' },
  expired: { alert: 'signIn.expired' },
  throttled: { alert: 'common.throttled' },
} satisfies Record<string, Pick<Showing, 'news' | 'alert'>>;

export function outcomeUrl(realm: Realm, outcome: keyof typeof OUTCOMES): string {
  return `${accountUrl(realm)}?${outcome}`;
}

export function outcomeOf({ request }: Visit): Pick<Showing, 'news' | 'alert'> | undefined {
  return Object.entries(OUTCOMES).find(([outcome]) => queryOf(request).has(outcome))?.[1];
}
