import type { FastifyReply } from 'fastify';
import type { ComponentChildren } from 'preact';
import { sendPage } from '../http/api-server.js';
import { type PageOptions, renderPage } from '../http/page.js';
import { MOVE_FRAGMENT_TO_STATE } from '../link/fragment.js';
import type { Phrase } from '../wording/en.js';
import type { Translator, Values } from '../wording/translator.js';
import type { RequestContext } from './request-context.js';
import { settingOf } from './setting.js';

/**
 * Replaces the history entry of a POST with a plain GET. Then Back shows no "Confirm form resubmission", and a reload
 * does not count a wrong guess again.
 */
const FORGET_POST = "history.replaceState(null, '', location.href)";

/**
 * Changes the page's address to that of its form, which can be opened again at any time. The address that led to the
 * page may be single-use, or may send an app a second answer. An address with a fragment is left alone, since the
 * fragment must first be moved into the gateway's state.
 */
const TAKE_FORMS_ADDRESS = "if (!location.hash) history.replaceState(null, '', document.forms[0].action)";

/**
 * Ignores the second click of a double click. The browser would drop the answer to the first, which has already spent a
 * link or a code.
 */
const SUBMIT_ONCE = `{
  const sentAt = new Map();
  addEventListener('pageshow', () => sentAt.clear());
  addEventListener('submit', (event) => {
    if (event.timeStamp - sentAt.get(event.target) < 10000) event.preventDefault();
    else sentAt.set(event.target, event.timeStamp);
  });
}`;

export interface Showing extends Pick<PageOptions, 'scripts' | 'isWide' | 'hasFrames'> {
  title: Phrase;
  intro?: Phrase | undefined;
  /** What is wrong. A field points to it as `alert`. */
  alert?: Phrase | undefined;
  /** What went well. */
  notice?: Phrase | undefined;
  /** For all of those texts. */
  values?: Values;
  status?: number | undefined;
  /** Whether a reload, or Back, should open the address of the page's first form. */
  reopensAtForm?: boolean;
}

/** Sends one of the realm's pages, in the realm's look and in the user's language. */
export function show(
  context: RequestContext,
  showing: Showing,
  content: (translator: Translator) => ComponentChildren,
): FastifyReply {
  const { intro, alert, notice, values, status, scripts = [], isWide, hasFrames } = showing;
  const { translator, ...look } = settingOf(context);
  const title = translator.say(showing.title, values);
  const isPost = context.request.method === 'POST';
  const page = renderPage(
    {
      ...look,
      language: translator.language,
      title,
      isWide,
      hasFrames,
      scripts: [
        SUBMIT_ONCE,
        isPost ? FORGET_POST : MOVE_FRAGMENT_TO_STATE,
        showing.reopensAtForm && TAKE_FORMS_ADDRESS,
        ...scripts,
      ],
    },
    <>
      {intro && <p>{translator.say(intro, values)}</p>}
      {alert && (
        <p id="alert" class="alert" role="alert">
          {translator.say(alert, values)}
        </p>
      )}
      {notice && (
        <p class="alert good" role="status">
          {translator.say(notice, values)}
        </p>
      )}
      {content(translator)}
    </>,
  );
  return sendPage(context.reply, page, status);
}
