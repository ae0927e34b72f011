import type { FastifyReply } from 'fastify';
import type { Departure } from '../connectors/providers/provider.js';
import { sendPage } from '../http/api-server.js';
import { renderPage } from '../http/page.js';
import type { Phrase } from '../wording/en.js';
import type { RequestContext } from './request-context.js';
import { settingOf } from './setting.js';

/** Sends the browser to another site. A form posts itself, and has a button for browsers without JavaScript. */
export function depart(
  context: RequestContext,
  departure: Departure,
  title: Phrase = 'signIn.returning',
): FastifyReply {
  // A 307 would post the password on (RFC 9700, section 4.12).
  if ('redirect' in departure) return context.reply.redirect(departure.redirect, 303);
  const { translator, ...look } = settingOf(context);
  const page = renderPage(
    {
      ...look,
      language: translator.language,
      title: translator.say(title),
      scripts: ['document.forms[0].submit()'],
      embeddable: true,
    },
    <form method="post" action={departure.post}>
      {Object.entries(departure.fields).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      <button type="submit">{translator.say('common.continue')}</button>
    </form>,
  );
  return sendPage(context.reply, page);
}
