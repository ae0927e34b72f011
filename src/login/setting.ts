import type { FastifyRequest } from 'fastify';
import { formOf, queryOf } from '../http/form.js';
import type { Setting } from '../http/notice-pages.js';
import { voiceIn } from '../realms/realm.js';
import { browserLanguage, firstSpoken, type Language } from '../wording/languages.js';
import { Voice } from '../wording/voice.js';
import { type Cookie, readCookie, setCookie } from './cookie-jar.js';
import { type Visit, visitOf } from './visit.js';

const LANGUAGE_COOKIE: Cookie = { name: 'ballast_language', isPerRealm: true };

function askedLanguage(request: FastifyRequest): Language | undefined {
  const asked = queryOf(request).get('ui_locales') ?? formOf(request).get('ui_locales');
  return firstSpoken(asked?.split(' ') ?? []);
}

/** Makes `ui_locales` hold for the pages that follow this request, until the browser closes. */
export function rememberLanguage(visit: Visit): void {
  const asked = askedLanguage(visit.request);
  if (asked && asked !== readCookie(visit, LANGUAGE_COOKIE)) setCookie(visit, LANGUAGE_COOKIE, asked);
}

export function languageOf(visit: Visit): Language {
  return (
    askedLanguage(visit.request) ??
    firstSpoken([readCookie(visit, LANGUAGE_COOKIE) ?? '']) ??
    browserLanguage(visit.request.headers['accept-language']) ??
    visit.realm.settings.look.language
  );
}

export function voiceOf(visit: Visit): Voice {
  return voiceIn(visit.realm, languageOf(visit));
}

/** How the realm's pages look and speak in this browser. */
export function settingOf(visit: Visit): Setting {
  return { voice: voiceOf(visit), brand: visit.realm.displayName, look: visit.realm.settings.look };
}

/** For a request that failed, perhaps before it reached a realm. */
export function settingAfterFault(request: FastifyRequest): Setting {
  const visit = visitOf(request);
  if (visit) return settingOf(visit);
  return { voice: new Voice(askedLanguage(request) ?? browserLanguage(request.headers['accept-language']) ?? 'en') };
}
