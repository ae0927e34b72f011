import type { Attachment } from 'postal-mime';
import type { JSX } from 'preact';
import { type Page, renderPage } from '../http/page.js';

export interface KeptMail {
  number: number;
  at: number;
  to: string;
  subject: string;
  text: string;
  html: string;
  /** With their content in base64. */
  attachments: Attachment[];
}

/** The mail gets no script, form, origin or request of its own. Its links still work. */
const MAIL_POLICY =
  "sandbox; default-src 'none'; base-uri 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'";

function Row({ number, at, to, subject, text }: KeptMail): JSX.Element {
  // Only a URL on a line of its own, as Ballast writes its links. A URL inside someone's name is thus never taken.
  const link = /^https?:\/\/\S+$/m.exec(text)?.[0];
  return (
    <li>
      <div>
        <a href={`/${number}`}>{subject || 'No subject'}</a>
        <p>
          To {to}, at {new Date(at).toLocaleTimeString('en-GB')}
        </p>
      </div>
      {link && (
        <a class="button" href={link}>
          Follow its link
        </a>
      )}
    </li>
  );
}

export function mailboxPage(mails: KeptMail[], maxKept: number): Page {
  const page = renderPage(
    { title: 'Mailbox', brand: 'Ballast demo', isWide: true },
    <>
      <p>The demo's mail ends here, whatever its address. The newest {maxKept} are kept until the demo stops.</p>
      <div class="bar">
        <a class="button quiet" href="/">
          Check for mail
        </a>
      </div>
      {mails.length === 0 ? (
        <p class="fine">No mail yet. Create an account or reset a password on the sign-in page.</p>
      ) : (
        <ul class="rows">
          {mails.map((mail) => (
            <Row {...mail} />
          ))}
        </ul>
      )}
    </>,
  );
  return mails.length === 0 ? { ...page, headers: { ...page.headers, refresh: '2' } } : page;
}

/** The mail as its reader would see it. */
export function mailPage({ subject, text, html, attachments }: KeptMail): Page {
  const plain = renderPage({ title: subject, isWide: true }, <p>{text}</p>);
  if (!html) return plain;
  // Only the first image, and once, so that a small mail cannot make a huge page.
  const logo = attachments.find(({ contentId, mimeType }) => contentId && /^image\/\w+$/.test(mimeType));
  const shown = logo ? html.replace(/src="cid:[^"]*"/, `src="data:${logo.mimeType};base64,${logo.content}"`) : html;
  return { html: shown, headers: { ...plain.headers, 'content-security-policy': MAIL_POLICY } };
}
