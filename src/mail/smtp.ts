/**
 * One connection for each mail. Nodemailer's transport cannot be interrupted and has no deadline for a whole
 * exchange, so this drives its connection class, over a socket that Ballast can close.
 */
import { once } from 'node:events';
import { connect } from 'node:net';
import SMTPConnection from 'nodemailer/lib/smtp-connection';
import { type MailSettings, smtpAddress } from '../config/mail.js';
import { MINUTE, SECOND } from '../config/values.js';
import { CallFault } from '../outbound/call-fault.js';
import { sharedLookup } from '../outbound/lookup.js';
import { PermanentError } from '../store/jobs/job-type.js';
import type { Message } from './compose.js';
import { isFinal, smtpFault } from './smtp-faults.js';

export interface Deadlines {
  /** Until the server has greeted, agreed on TLS and accepted the login. */
  opening: number;
  /** For the mail itself. Giving up on a server that is still scanning it would send it twice. */
  sending: number;
}

/**
 * Together they are well within the time for which a node holds a job, so no other node sends the same mail meanwhile.
 */
const DEADLINES: Deadlines = { opening: 20 * SECOND, sending: 2 * MINUTE };
const MAX_REPLY_BYTES = 64 * 1024;

function step(start: (done: (error?: Error | null) => void) => void): Promise<void> {
  return new Promise((resolve, reject) => start((error) => (error ? reject(error) : resolve())));
}

async function converse(
  settings: MailSettings,
  message: Message | undefined,
  deadlines: Deadlines,
  signal?: AbortSignal,
): Promise<void> {
  signal?.throwIfAborted();
  const { host, port, encryption, login } = smtpAddress(settings);
  const socket = connect({ host, port, lookup: sharedLookup });
  const connection = new SMTPConnection({
    connection: socket,
    host,
    port,
    secure: encryption === 'tls',
    requireTLS: encryption === 'startTls',
    opportunisticTLS: encryption === 'ifOffered',
    tls: { ...settings.tls, rejectUnauthorized: encryption !== 'ifOffered' },
    maxResponseSize: MAX_REPLY_BYTES,
    socketCloseTimeout: 0,
  });

  let interrupt!: (reason: unknown) => void;
  const interrupted = new Promise<never>((_, reject) => {
    interrupt = reject;
  });
  const within = async (deadline: number, work: () => Promise<void>): Promise<void> => {
    const timer = setTimeout(() => interrupt(new CallFault('timeout', 'the server did not answer in time')), deadline);
    await Promise.race([interrupted, work()]).finally(() => clearTimeout(timer));
  };
  socket.on('error', interrupt);
  connection.on('error', interrupt);
  signal?.addEventListener('abort', interrupt);
  try {
    await within(deadlines.opening, async () => {
      await once(socket, 'connect');
      await step((done) => connection.connect(done));
      if (login) await step((done) => connection.login(login, done));
    });
    if (message) {
      const { from, to, raw } = message;
      await within(deadlines.sending, () => step((done) => connection.send({ from, to: [to] }, raw, done)));
    }
    // The server has accepted the mail by now, so its answer to QUIT is not awaited.
    connection.quit();
  } finally {
    signal?.removeEventListener('abort', interrupt);
    connection.close();
    socket.destroy();
  }
}

/** Resolves once the server has accepted the mail. Throws `PermanentError` if it never will. */
export async function send(
  settings: MailSettings,
  message: Message,
  signal: AbortSignal,
  deadlines: Deadlines = DEADLINES,
): Promise<void> {
  try {
    await converse(settings, message, deadlines, signal);
  } catch (error) {
    const address = smtpAddress(settings);
    const fault = smtpFault(error, address);
    const text = `${address.name}: ${fault.message}`;
    throw isFinal(error) ? new PermanentError(text) : new CallFault(fault.code, text);
  }
}

/** Connects and logs in, and sends nothing. Gives what went wrong, if anything did. */
export function probe(settings: MailSettings): Promise<CallFault | undefined> {
  return converse(settings, undefined, DEADLINES).then(
    () => undefined,
    (error) => smtpFault(error, smtpAddress(settings)),
  );
}
