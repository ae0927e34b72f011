import { DAY } from '../config/values.js';
import { Sealer } from '../crypto/sealer.js';
import type { Realm } from '../realms/realm.js';
import { type Cookie, deleteCookie, readCookie, setCookie } from './cookie-jar.js';
import type { Flow } from './flow.js';
import type { Visit } from './visit.js';

/**
 * What a browser was doing when its user last left, to read their mail or to sign in at a provider. What brings them
 * back to this browser, a link or a provider's late answer, carries on with it.
 */
export interface Errand {
  flow: Flow;
  loginId?: string;
  leftAt: number;
}

const ERRAND_COOKIE: Cookie = { name: 'ballast_errand' };
const ERRAND_LIFE = DAY;
/** Browsers drop a longer cookie, and would keep the one before. */
const MAX_ERRAND_LENGTH = 3800;

function errandSealer(realm: Realm): Sealer<Errand> {
  return new Sealer(realm.masterKey, 'errand');
}

export function rememberErrand(visit: Visit, errand: Omit<Errand, 'leftAt'>): void {
  const { realm } = visit;
  const sealed = errandSealer(realm).seal(realm.name, { ...errand, leftAt: realm.store.now });
  if (sealed.length > MAX_ERRAND_LENGTH) forgetErrand(visit);
  else setCookie(visit, ERRAND_COOKIE, sealed, ERRAND_LIFE);
}

export function findErrand(visit: Visit): Errand | undefined {
  return errandSealer(visit.realm).open(visit.realm.name, readCookie(visit, ERRAND_COOKIE) ?? '');
}

export function forgetErrand(visit: Visit): void {
  deleteCookie(visit, ERRAND_COOKIE);
}
