import { DAY } from '../config/values.js';
import { Sealer } from '../crypto/sealer.js';
import type { Realm } from '../realms/realm.js';
import { type Cookie, deleteCookie, readCookie, setCookie } from './cookie-jar.js';
import type { Flow } from './flow.js';
import type { RequestContext } from './request-context.js';

/**
 * What a browser was doing when its user left to read their mail or to sign in at a provider. When a mailed link or a
 * provider's late answer brings them back to this browser, the login resumes from here.
 */
export interface ResumePoint {
  flow: Flow;
  loginId?: string;
  leftAt: number;
}

const RESUME_COOKIE: Cookie = { name: 'ballast_errand' };
const RESUME_COOKIE_LIFE = DAY;
/** Browsers drop a longer cookie, and would keep the one before. */
const MAX_RESUME_COOKIE_LENGTH = 3800;

function resumeSealer(realm: Realm): Sealer<ResumePoint> {
  return new Sealer(realm.masterKey, 'errand');
}

export function setResumeCookie(context: RequestContext, resumePoint: Omit<ResumePoint, 'leftAt'>): void {
  const { realm } = context;
  const sealed = resumeSealer(realm).seal(realm.name, { ...resumePoint, leftAt: realm.store.now });
  if (sealed.length > MAX_RESUME_COOKIE_LENGTH) deleteResumeCookie(context);
  else setCookie(context, RESUME_COOKIE, sealed, RESUME_COOKIE_LIFE);
}

export function readResumeCookie(context: RequestContext): ResumePoint | undefined {
  return resumeSealer(context.realm).open(context.realm.name, readCookie(context, RESUME_COOKIE) ?? '');
}

export function deleteResumeCookie(context: RequestContext): void {
  deleteCookie(context, RESUME_COOKIE);
}
