/** A realm's `smtpServer`. Keycloak replaces it whole, and takes the mask for the password that it has. */
import { isDeepStrictEqual } from 'node:util';
import { isMap, type Written } from '../../config/as-written.js';
import { type MailSettings, smtpAddress } from '../../config/mail.js';
import { planMail } from '../../keycloak/plan/mail.js';
import { MASK } from '../../keycloak/read/placeholders.js';
import { showMail } from '../../keycloak/show/realm.js';
import { requireOperator } from '../../management/callers.js';
import type { RealmCall } from '../../management/resources/exposure.js';
import type { Realm } from '../../realms/realm.js';
import { BadFields, type FieldFault } from '../../telemetry/errors.js';
import { differences, objectionsIn, refuseIfAny, translationOf } from '../translation.js';

interface Translated {
  mail: MailSettings | undefined;
  objections: FieldFault[];
}

/** @param stored Has what the masks stand for. */
function translate(realm: Realm, smtpServer: Written, stored: MailSettings | undefined): Translated {
  const login = stored && smtpAddress(stored).login;
  const unmasked = {
    ...smtpServer,
    ...(smtpServer.user === MASK && login && { user: login.user }),
    ...(smtpServer.password === MASK && login && { password: login.pass }),
  };
  const translation = translationOf(realm, { smtpServer: JSON.parse(JSON.stringify(unmasked)) });
  const mail = planMail(translation);
  return { mail, objections: objectionsIn(translation.notices.entries) };
}

/** The import puts the login in the URL. Apart from it, the API can show the user and the address. */
function withLoginApart(mail: MailSettings): Written {
  const { name, login } = smtpAddress(mail);
  const { from, fromName, replyTo } = mail;
  return { url: name, user: login?.user, password: login?.pass, from, fromName, replyTo };
}

/** As a merge patch of the settings. */
export function mailChanges({ realm, caller }: RealmCall, stored: MailSettings | undefined, sent: unknown): Written {
  if (!isMap(sent)) return {};
  const [was, wanted] = [translate(realm, showMail(stored), stored), translate(realm, sent, stored)];
  if (isDeepStrictEqual(was, wanted)) return {};
  requireOperator(caller, 'smtpServer');
  refuseIfAny(wanted.objections, wanted.mail && was.objections);
  if (!wanted.mail) return { mail: null };

  const [before, after] = [was.mail && withLoginApart(was.mail), withLoginApart(wanted.mail)];
  const { url, user, password, ...sender } = differences(before, after);
  if ([url, user, password].every((change) => change === undefined)) return { mail: sender };
  const masked = ['password', 'user'].find((key) => sent[key] === MASK);
  if (url !== undefined && after.password !== undefined && masked) {
    const detail = 'must be sent again, since the server changes';
    throw new BadFields('secret_required', [{ field: `smtpServer.${masked}`, detail }]);
  }
  // A user that was masked stays in the URL, where it is not shown.
  const login = sent.user === MASK ? { url: wanted.mail.url } : after;
  const { url: address, user: name = null, password: secret = null } = login as Written;
  return { mail: { ...sender, url: address, user: name, password: secret } };
}
