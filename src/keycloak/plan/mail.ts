import { isIPv6 } from 'node:net';
import { type MailSettings, mailSchema, smtpAddress } from '../../config/mail.js';
import type { ExportedRealm } from '../read/export-schema.js';
import { isOn, oneLine } from '../read/export-values.js';
import { hasPlaceholder, isMask, unsetNote } from '../read/placeholders.js';
import type { Translation } from './translation.js';

type Smtp = ExportedRealm['smtpServer'];

/** All or nothing: settings without their password would hide a top-level `mail` that works. */
export function planMail({ realm: { smtpServer: smtp }, notices }: Translation): MailSettings | undefined {
  if (!smtp.host) return undefined;
  const fault = faultOf(smtp);
  if (fault) {
    notices.add('mail_left_out', fault);
    return undefined;
  }
  const { data, error } = mailSchema.safeParse({
    url: urlOf(smtp),
    from: smtp.from,
    fromName: hasPlaceholder(smtp.fromDisplayName ?? '') ? undefined : oneLine(smtp.fromDisplayName),
    replyTo: smtp.replyTo,
  });
  // The schema's own messages might quote the address, which holds the password.
  for (const { path } of error?.issues ?? []) notices.add('mail_left_out', `"${path.join('.')}" would not be valid`);
  // Keycloak uses no TLS unless told to. A reset link in the clear is a way into the account, so that is not carried over.
  if (data && !isOn(smtp.starttls) && smtpAddress(data).encryption === 'startTls')
    notices.add('mail_plaintext', smtp.host);
  return data;
}

function faultOf(smtp: Smtp): string | undefined {
  const { host = '', port = '25', from, replyTo, user, password } = smtp;
  const signsIn = isOn(smtp.auth);
  if (signsIn && (smtp.authType ?? 'basic').toLowerCase() !== 'basic') return 'it signs in with an OAuth token';
  const used = [host, port, from, replyTo, ...(signsIn ? [user, password] : [])];
  const unfilled = used.find((text) => text && hasPlaceholder(text));
  if (unfilled) return unsetNote(unfilled);
  if (!/^[\w.-]+$/.test(host.trim()) && !isIPv6(host)) return 'the host is not a name or an address';
  if (!/^\d{1,5}$/.test(port) || Number(port) < 1 || Number(port) > 65_535) return 'the port is not valid';
  if (!signsIn) return undefined;
  if (!user || !password) return 'the export has no user or no password for it';
  return isMask(password) ? 'the password is masked in the export' : undefined;
}

/** The port is always stated, since JavaMail's defaults need not be Ballast's. */
function urlOf({ host = '', port, ssl, auth, user = '', password = '' }: Smtp): string {
  // Half a surrogate pair would make the encoder throw.
  const encode = (text: string): string => encodeURIComponent(Buffer.from(text).toString());
  const credentials = isOn(auth) ? `${encode(user)}:${encode(password)}@` : '';
  const [scheme, usualPort] = isOn(ssl) ? ['smtps', '465'] : ['smtp', '25'];
  return `${scheme}://${credentials}${isIPv6(host) ? `[${host}]` : host.trim()}:${port ?? usualPort}`;
}
