import { domainToASCII, domainToUnicode } from 'node:url';
import { z } from 'zod';
import { clientTls, isLoopback } from './outbound.js';
import { email } from './user.js';
import { label, name, toggle } from './values.js';

/** For submission: RFC 6409 and RFC 8314. */
const DEFAULT_PORTS: Record<string, number> = { 'smtp:': 587, 'smtps:': 465 };

/** No character that RFC 5322 gives a meaning in a list of addresses, and no empty label in the domain. */
const MAILBOX = /^[^\s\p{C}()<>[\]:;@\\,"]+@([\p{L}\p{M}\p{N}_-]+(?:\.[\p{L}\p{M}\p{N}_-]+)*)$/u;

/**
 * Whether every mail program reads this as one address, and as this one. Ballast stores others too, such as
 * `a,b@x`, or a domain in full-width letters that IDNA would turn into someone else's.
 */
export function isPlainMailbox(address: string): boolean {
  const domain = MAILBOX.exec(address)?.[1]?.toLowerCase();
  return domain !== undefined && [domainToASCII(domain), domainToUnicode(domain)].includes(domain);
}

function isDecodable(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

/** No message quotes the URL, since it may hold a password. */
function urlFault(text: string): string | undefined {
  if (!/^smtps?:\/\//i.test(text)) return 'must start with smtp:// or smtps://';
  const url = URL.parse(text);
  const isBare = url && /^\/?$/.test(url.pathname) && !/[\s?#]/.test(text);
  if (isBare && /^([\w.-]+|\[.+\])$/.test(url.hostname) && url.port !== '0' && isDecodable(text)) return undefined;
  const advice = text.includes('@') ? '; percent-encode the user and password, or use the keys user and password' : '';
  return `must be a host and perhaps a port, with no path or options${advice}`;
}

const smtpUrl = z
  .string()
  .max(2048)
  .superRefine((text, context) => {
    const fault = urlFault(text);
    if (fault) context.addIssue(fault);
  });

export const mailbox = email.refine(isPlainMailbox, 'must be a plain address, with no name, quotes or brackets');

const mailKeys = z.strictObject({
  url: smtpUrl.describe(
    '`smtp://host` for STARTTLS on port 587, or `smtps://host` for TLS on 465. It may name a port.',
  ),
  user: name.optional().describe('For a server that wants a login. The URL may hold it instead, percent-encoded.'),
  password: z.string().min(1).max(1024).optional().describe("That user's password, as it is."),
  from: mailbox.describe("The sender's address."),
  fromName: label.optional().describe("The sender's name. Left out: the realm's display name."),
  replyTo: mailbox.optional().describe('Where answers go.'),
  allowPlaintext: toggle.default(false).describe('Allows a server without verified TLS other than on loopback.'),
  tls: clientTls.optional().describe('Certificates for the connection. With these, TLS is always required.'),
});

export type MailSettings = z.output<typeof mailKeys>;

export const mailSchema = mailKeys.superRefine(({ url: text, user, password }, context) => {
  if (context.issues.length > 0) return;
  const url = new URL(text);
  if ((user && url.username) || (password && url.password)) {
    context.addIssue('has a user or password both in url and in its own key');
  } else if (Boolean(user || url.username) !== Boolean(password || url.password)) {
    context.addIssue('needs both a user and a password, or neither');
  }
});

export interface SmtpAddress {
  /** Safe to log. */
  name: string;
  host: string;
  port: number;
  /** `ifOffered` verifies no certificate: whoever could forge one could as well hide the offer (RFC 7435). */
  encryption: 'tls' | 'startTls' | 'ifOffered';
  login: { user: string; pass: string } | undefined;
}

export function smtpAddress(settings: MailSettings): SmtpAddress {
  const url = new URL(settings.url);
  const port = Number(url.port || DEFAULT_PORTS[url.protocol]);
  const user = settings.user ?? decodeURIComponent(url.username);
  const isTrusted = !settings.tls && (settings.allowPlaintext || isLoopback(url));
  const upgrade = isTrusted ? 'ifOffered' : 'startTls';
  return {
    name: `${url.protocol}//${url.hostname}:${port}`,
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port,
    encryption: url.protocol === 'smtps:' ? 'tls' : upgrade,
    login: user ? { user, pass: settings.password ?? decodeURIComponent(url.password) } : undefined,
  };
}
