/** Names as pages read and show them: of people and of devices. */
import Bowser from 'bowser';
import { z } from 'zod';
import { label } from '../config/values.js';
import { MAX_USER_AGENT_LENGTH } from '../realms/sessions/sessions.js';
import type { Translator } from '../wording/translator.js';

const typedName = label
  .trim()
  .nullable()
  .transform((text) => text || undefined);
const names = z.object({ firstName: typedName, lastName: typedName });

/** Gives nothing if either is not one short line. An empty one is left out. */
export function readNames(form: URLSearchParams): z.output<typeof names> | undefined {
  return names.safeParse({ firstName: form.get('firstName'), lastName: form.get('lastName') }).data;
}

/** Such as "Firefox on Linux". */
export function deviceName({ say }: Translator, userAgent: string | undefined): string | undefined {
  if (!userAgent) return undefined;
  const { browser, os } = Bowser.parse(userAgent.slice(0, MAX_USER_AGENT_LENGTH));
  return browser.name && os.name
    ? say('account.device', { browser: browser.name, system: os.name })
    : browser.name || os.name;
}
