import { HOUR } from '../config/values.js';
import { Sealer } from '../crypto/sealer.js';
import type { Realm } from '../realms/realm.js';
import { type Cookie, deleteCookie, readCookie, setCookie } from './cookie-jar.js';
import type { Flow } from './flow.js';
import type { Visit } from './visit.js';

/**
 * What a browser was doing when its user went to read their mail. A link that opens in this browser carries on
 * with it. In any other the app could not finish its login, so there a link leads to the account page.
 */
export interface Errand {
  flow: Flow;
  loginId?: string;
}

const ERRAND_COOKIE: Cookie = { name: 'ballast_errand' };
const ERRAND_LIFE = HOUR;
/** Browsers drop a longer cookie, and would keep the one before. */
const MAX_ERRAND_LENGTH = 3800;

function errandSealer(realm: Realm): Sealer<Errand> {
  return new Sealer(realm.masterKey, 'errand');
}

export function rememberErrand(visit: Visit, errand: Errand): void {
  const sealed = errandSealer(visit.realm).seal(visit.realm.name, errand);
  if (sealed.length > MAX_ERRAND_LENGTH) forgetErrand(visit);
  else setCookie(visit, ERRAND_COOKIE, sealed, ERRAND_LIFE);
}

export function findErrand(visit: Visit): Errand | undefined {
  return errandSealer(visit.realm).open(visit.realm.name, readCookie(visit, ERRAND_COOKIE) ?? '');
}

export function forgetErrand(visit: Visit): void {
  deleteCookie(visit, ERRAND_COOKIE);
}
