/** The login page's checkbox "Remember me". The choice then travels in the flow, and ends up in the session. */
import type { VNode } from 'preact';
import type { Translator } from '../wording/translator.js';
import { Checkbox } from './controls.js';
import { browserSession } from './cookies.js';
import { type Flow, isSwitchingUser } from './flow.js';
import type { RequestContext } from './request-context.js';

/** The name of the checkbox, as in Keycloak. A provider's link and the passkey's form have it in their address. */
const FIELD = 'rememberMe';

/** A provider's link and the passkey's form are not part of the checkbox's form, so their addresses follow it. */
export const SPREAD_CHOICE = `{
  const box = document.querySelector('[name=${FIELD}]');
  const spread = () => {
    for (const way of document.querySelectorAll('.providers a, [data-passkey]')) {
      const key = way.href ? 'href' : 'action';
      way[key] = way[key].replace('&${FIELD}', '') + (box.checked ? '&${FIELD}' : '');
    }
  };
  box.addEventListener('change', spread);
  addEventListener('pageshow', spread);
}`;

export function asksToRemember({ realm }: RequestContext): boolean {
  return realm.settings.sessions.rememberMe === 'ask';
}

/** As the user left it. Someone who must sign in again finds the choice that they made for their session. */
export async function isTicked(context: RequestContext, flow: Flow): Promise<boolean> {
  if (!asksToRemember(context) || isSwitchingUser(context)) return false;
  return flow.rememberMe ?? (await browserSession(context))?.session.start.rememberMe === true;
}

/** The address of another way to sign in, as it must be before any script has run. */
export function withChoice(url: string, isChecked: boolean): string {
  return isChecked ? `${url}&${FIELD}` : url;
}

/** The flow, with what the user chose on the page that they come from. */
export function readChoice(context: RequestContext, flow: Flow, fields: URLSearchParams): Flow {
  return { ...flow, rememberMe: asksToRemember(context) ? fields.has(FIELD) : undefined };
}

export function RememberMe({ translator, isChecked }: { translator: Translator; isChecked: boolean }): VNode {
  return <Checkbox name={FIELD} label={translator.say('signIn.rememberMe')} checked={isChecked} />;
}
