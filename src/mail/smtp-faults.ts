import type { SmtpAddress } from '../config/mail.js';
import { CallFault, faultOf } from '../outbound/call-fault.js';

/** The fields that nodemailer adds to an error. */
interface SmtpError {
  code?: string;
  /** The socket's own code. */
  originalCode?: string;
  command?: string;
  response?: string;
  responseCode?: number;
}

const REFUSED: Record<string, string> = { 'MAIL FROM': 'the sender', 'RCPT TO': 'the recipient', DATA: 'the message' };

/**
 * Replies to `RCPT TO` that really refuse the sender. Postfix and others refuse a sender only after hearing the
 * recipient.
 */
const ABOUT_THE_SENDER =
  /^53\d|^\d+[ -]5\.1\.[78]\b|sender (address|verify)|client host|relay(ing)? (access )?(denied|not permitted)|unable to relay/i;

/**
 * Whether the server refuses this one mail for good. If it refuses all mail until a setting is fixed, retries go on.
 */
export function isFinal(error: unknown): boolean {
  const { command, response = '', responseCode = 0 } = error as SmtpError;
  return responseCode >= 500 && (command === 'RCPT TO' || command === 'DATA') && !ABOUT_THE_SENDER.test(response);
}

/** A server may repeat what it was sent: the login, or a link that its filter disliked. */
function withoutSecrets(reply: string, login: SmtpAddress['login']): string {
  const encoded = (text: string): string => Buffer.from(text).toString('base64').replace(/=+$/, '');
  const secrets = login ? [encoded(`\0${login.user}\0${login.pass}`), encoded(login.pass), login.pass] : [];
  return secrets
    .reduce((text, secret) => text.replaceAll(secret, '…'), reply)
    .replace(/key=\S+/g, 'key=…')
    .replace(/\p{Cc}+/gu, ' ');
}

/** The error itself is never passed on, since its message quotes the server unchecked. */
export function smtpFault(error: unknown, { login }: SmtpAddress): CallFault {
  if (error instanceof CallFault) return error;
  const { code, originalCode, command = '', response, responseCode } = error as SmtpError;
  if (code === 'EAUTH') return new CallFault('bind', `the server refused the login (${responseCode ?? code})`);
  if (command === 'STARTTLS' && response) return new CallFault('tls', `the server refused STARTTLS (${responseCode})`);
  if (response) {
    const refused = REFUSED[command] ?? 'the connection';
    return new CallFault('bad_reply', `the server refused ${refused}: ${withoutSecrets(response, login)}`);
  }
  if (code === 'ETIMEDOUT') return new CallFault('timeout', 'the server did not answer in time');
  if (code === 'ECONNECTION') return new CallFault('reset', 'the server closed the connection');
  return faultOf({ code: originalCode ?? code, name: (error as Error).name });
}
