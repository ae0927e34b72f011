import { createHash } from 'node:crypto';
import { domainToASCII } from 'node:url';
import MailComposer, { type MailComposerAttachment } from 'nodemailer/lib/mail-composer';
import type { MailSettings } from '../config/mail.js';
import type { Letter } from '../realms/mailing/outbox.js';
import type { Realm } from '../realms/realm.js';
import { PermanentError } from '../store/jobs/job-type.js';
import { contentOf, oneLine, plainText } from './content.js';
import { htmlOf } from './html.js';

const LOGO_ID = 'logo@ballast';

/** A finished mail, and its envelope. */
export interface Message {
  from: string;
  to: string;
  raw: Buffer;
}

/** Attached, since mail programs block remote and `data:` images. Few of them show SVG at all. */
function logoAttachment(logo = ''): MailComposerAttachment | undefined {
  const [, format, data] = /^data:image\/(png|jpeg|webp);base64,(.+)$/.exec(logo) ?? [];
  if (!data) return undefined;
  const content = Buffer.from(data, 'base64');
  return { cid: LOGO_ID, filename: `logo.${format}`, contentType: `image/${format}`, content };
}

/** The same id in every attempt, so that a mailbox can drop a second copy. */
function messageId(realm: Realm, jobId: string, sender: string): string {
  const digest = createHash('sha256').update(`${realm.name}/${jobId}`).digest('hex').slice(0, 32);
  return `<${digest}@${domainToASCII(sender.slice(sender.indexOf('@') + 1))}>`;
}

export async function compose(realm: Realm, settings: MailSettings, letter: Letter, jobId: string): Promise<Message> {
  const content = contentOf(realm, letter);
  const { look } = realm.settings;
  const logo = logoAttachment(look.logo);
  const mime = new MailComposer({
    // An address that is given as text would be parsed as a list.
    from: { name: oneLine(settings.fromName ?? content.brand), address: settings.from },
    to: { name: '', address: letter.to },
    replyTo: settings.replyTo && { name: '', address: settings.replyTo },
    subject: content.subject,
    messageId: messageId(realm, jobId, settings.from),
    // Both keep out-of-office replies away: the first by RFC 3834, the second for Exchange.
    headers: {
      'Auto-Submitted': 'auto-generated',
      'X-Auto-Response-Suppress': 'OOF, AutoReply',
      'Content-Language': content.language,
    },
    text: plainText(content),
    html: htmlOf(content, { accent: look.accent, logo: logo && `cid:${LOGO_ID}` }),
    attachments: logo && [logo],
    disableFileAccess: true,
    disableUrlAccess: true,
  }).compile();
  const { from, to: recipients } = mime.getEnvelope();
  const [to] = recipients;
  if (!from || !to || recipients.length > 1) throw new PermanentError('an address cannot be written in a mail');
  return { from, to, raw: await mime.build() };
}
