import type { FastifyRequest } from 'fastify';
import { formOf, queryOf } from '../http/form.js';
import type { Setting } from '../http/notice-pages.js';
import { translatorIn } from '../realms/realm.js';
import { browserLanguage, firstSpoken, type Language } from '../wording/languages.js';
import { Translator } from '../wording/translator.js';
import { type Cookie, readCookie, setCookie } from './cookie-jar.js';
import { contextOf, type RequestContext } from './request-context.js';

const LANGUAGE_COOKIE: Cookie = { name: 'ballast_language', isPerRealm: true };

function askedLanguage(request: FastifyRequest): Language | undefined {
  const asked = queryOf(request).get('ui_locales') ?? formOf(request).get('ui_locales');
  return firstSpoken(asked?.split(' ') ?? []);
}

/** Makes `ui_locales` hold for the pages that follow this request, until the browser closes. */
export function rememberLanguage(context: RequestContext): void {
  const asked = askedLanguage(context.request);
  if (asked && asked !== readCookie(context, LANGUAGE_COOKIE)) setCookie(context, LANGUAGE_COOKIE, asked);
}

export function languageOf(context: RequestContext): Language {
  return (
    askedLanguage(context.request) ??
    firstSpoken([readCookie(context, LANGUAGE_COOKIE) ?? '']) ??
    browserLanguage(context.request.headers['accept-language']) ??
    context.realm.settings.look.language
  );
}

export function translatorOf(context: RequestContext): Translator {
  return translatorIn(context.realm, languageOf(context));
}

/** How the realm's pages look and speak in this browser. */
export function settingOf(context: RequestContext): Setting {
  return { translator: translatorOf(context), brand: context.realm.displayName, look: context.realm.settings.look };
}

/** For a request that failed, perhaps before it reached a realm. */
export function settingAfterFault(request: FastifyRequest): Setting {
  const context = contextOf(request);
  if (context) return settingOf(context);
  return {
    translator: new Translator(askedLanguage(request) ?? browserLanguage(request.headers['accept-language']) ?? 'en'),
  };
}
