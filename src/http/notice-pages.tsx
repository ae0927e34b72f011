/** The pages that identity and the gateway both show. */
import type { VNode } from 'preact';
import type { Phrase } from '../wording/en.js';
import type { Translator } from '../wording/translator.js';
import { type Page, type PageOptions, renderPage } from './page.js';

/** A page's language, brand and look. */
export type Setting = Pick<PageOptions, 'brand' | 'look'> & { translator: Translator };

/** A button that leads on from a page. Its label is already translated. */
export interface Onward {
  label: string;
  url: string;
  /** Posts a form, for a button that changes something, such as signing out. */
  isPost?: boolean;
  /** Takes along the fragment of the page's own address, which only the browser knows. */
  keepsFragment?: boolean;
}

const KEEP_FRAGMENT = `for (const link of document.querySelectorAll('a[data-fragment]')) link.hash = location.hash;
for (const form of document.querySelectorAll('form[data-fragment]')) form.action += location.hash`;

/** The first is the main button. */
function WaysOn({ onward }: { onward: Onward[] }): VNode {
  return (
    <>
      {onward.map(({ label, url, isPost, keepsFragment }, index) =>
        isPost ? (
          <form method="post" action={url} data-fragment={keepsFragment}>
            <button type="submit" class={index > 0 ? 'quiet' : undefined}>
              {label}
            </button>
          </form>
        ) : (
          <p>
            <a class={index > 0 ? 'button quiet' : 'button'} href={url} data-fragment={keepsFragment}>
              {label}
            </a>
          </p>
        ),
      )}
    </>
  );
}

const FAULTS: Record<number, [title: Phrase, text: Phrase]> = {
  401: ['error.signIn', 'error.signInText'],
  403: ['error.noAccess', 'error.noAccessText'],
  404: ['error.notFound', 'error.notFoundText'],
  429: ['error.tryAgain', 'common.throttled'],
  502: ['error.tryAgain', 'error.tryAgainText'],
  503: ['error.tryAgain', 'error.tryAgainText'],
  504: ['error.tryAgain', 'error.tryAgainText'],
};

/**
 * The request id lets an operator find the detail in the log.
 *
 * @param fault.detail The exact cause, in English. In another language it stands below a general text.
 * @param fault.notes What else the reader should know, in their language.
 */
export function faultPage(
  { translator: { say, language }, ...look }: Setting,
  fault: { status: number; detail?: string | undefined; requestId: string; notes?: string[]; onward?: Onward[] },
): Page {
  const { status, detail, requestId, notes = [], onward = [] } = fault;
  const scripts = [onward.some(({ keepsFragment }) => keepsFragment) && KEEP_FRAGMENT];
  const [title, text] = FAULTS[status] ?? ['error.title', 'error.text'];
  return renderPage(
    { ...look, language, title: say(title), isFault: true, scripts },
    <>
      <p>{(language === 'en' && detail) || say(text)}</p>
      {language !== 'en' && detail && (
        <p class="hint" lang="en">
          {detail}
        </p>
      )}
      {notes.map((note) => (
        <p>{note}</p>
      ))}
      <WaysOn onward={onward} />
      <p class="fine">
        {say('error.request')} <code>{requestId}</code>
      </p>
    </>,
  );
}

/** Asks before signing out, when the request to do so may have come from another site. */
export function signOutPage({ translator: { say, language }, ...look }: Setting, action: string): Page {
  return renderPage(
    { ...look, language, title: say('signOut.title') },
    <>
      <p>{say('signOut.text')}</p>
      <form method="post" action={action}>
        <button type="submit">{say('signOut.submit')}</button>
      </form>
    </>,
  );
}

export function signedOutPage({ translator: { say, language }, ...look }: Setting, onward: Onward[] = []): Page {
  return renderPage(
    { ...look, language, title: say('signOut.doneTitle') },
    <>
      <p>{say('signOut.doneText')}</p>
      <WaysOn onward={onward} />
    </>,
  );
}
