import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import PostalMime from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import { Listener } from '../http/listener.js';
import { type Answer, isForeign, NOT_FOUND, REFUSED } from './guard.js';
import { type KeptMail, mailboxPage, mailPage } from './mailbox-page.js';

const MAX_KEPT = 50;
const MAX_MAIL_BYTES = 512 * 1024;
const MAX_CLIENTS = 50;

/** A real SMTP server on loopback that passes nothing on, and a page that shows what it got. */
export class DemoMailbox {
  /** Newest first. */
  readonly #mails: KeptMail[] = [];
  readonly #smtp = new SMTPServer({
    disabledCommands: ['AUTH', 'STARTTLS'],
    disableReverseLookup: true,
    size: MAX_MAIL_BYTES,
    maxClients: MAX_CLIENTS,
    closeTimeout: 1,
    onData: (stream, { envelope }, done) => {
      const to = envelope.rcptTo.map(({ address }) => address).join(', ');
      this.#receive(stream, to).then(() => done(), done);
    },
  });

  private constructor(private readonly listener: Listener) {
    // A client that hangs up is no fault of the demo's.
    this.#smtp.on('error', () => {});
    listener.serve((request, response) => {
      const [status, { headers, html }] = this.#answer(request);
      response.writeHead(status, headers).end(html);
    });
  }

  static async start(): Promise<DemoMailbox> {
    const mailbox = new DemoMailbox(await Listener.bind({ host: '127.0.0.1', port: 0 }));
    await once(mailbox.#smtp.listen(0, '127.0.0.1'), 'listening');
    return mailbox;
  }

  get url(): string {
    return `${this.listener.url}/`;
  }

  get smtpUrl(): string {
    return `smtp://127.0.0.1:${(this.#smtp.server.address() as AddressInfo).port}`;
  }

  async close(): Promise<void> {
    await Promise.all([this.listener.close(), new Promise<void>((resolve) => this.#smtp.close(() => resolve()))]);
  }

  async #receive(stream: AsyncIterable<Buffer>, to: string): Promise<void> {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of stream) {
      size += chunk.length;
      if (size <= MAX_MAIL_BYTES) chunks.push(chunk);
    }
    if (size > MAX_MAIL_BYTES) throw Object.assign(new Error('The mail is too large'), { responseCode: 552 });
    const parsed = await PostalMime.parse(Buffer.concat(chunks), { attachmentEncoding: 'base64' });
    const { subject = '', text = '', html = '', attachments } = parsed;
    const number = (this.#mails[0]?.number ?? 0) + 1;
    this.#mails.unshift({ number, at: Date.now(), to, subject, text, html, attachments });
    this.#mails.splice(MAX_KEPT);
  }

  #answer(request: IncomingMessage): Answer {
    // The mail holds links that take over accounts.
    if (isForeign(request, this.listener)) return REFUSED;
    const { method, url = '' } = request;
    const [path] = url.split('?', 1);
    const mail = this.#mails.find(({ number }) => path === `/${number}`);
    if (method === 'GET' && path === '/') return [200, mailboxPage(this.#mails, MAX_KEPT)];
    if (method === 'GET' && mail) return [200, mailPage(mail)];
    return NOT_FOUND;
  }
}
