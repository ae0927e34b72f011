import { LINK_LIFE, linkUrl } from '../realms/mailing/links.js';
import { kindOf, type Letter, type Topic } from '../realms/mailing/outbox.js';
import { type Realm, voiceIn } from '../realms/realm.js';
import { en, type Phrase } from '../wording/en.js';
import type { Language } from '../wording/languages.js';

/** What a mail says, all as plain text. */
export interface Content {
  language: Language;
  brand: string;
  subject: string;
  greeting: string;
  text: string;
  action: { label: string; url: string; fallback: string; expiry: string } | undefined;
  footer: string | undefined;
}

const FOOTERS = { answer: 'mail.ignore', notice: 'mail.notYou', invitation: undefined } as const;

/** After these, a reset would go to whoever made the change, or to nobody. */
const BEYOND_RESET: Topic[] = ['emailChanged', 'onHold', 'accountDeleted'];

/** A line break in a name could pass for a paragraph of the mail's own, or for a header. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, ' ');
}

function isPhrase(key: string): key is Phrase {
  return Object.hasOwn(en, key);
}

/** Mints the letter's link, whose life starts now. */
export function contentOf(realm: Realm, { topic, language, name, values, link }: Letter): Content {
  const brand = oneLine(realm.displayName);
  const voice = voiceIn(realm, language);
  const filled = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, oneLine(String(value))]));
  const isDispute = link?.purpose === 'dispute';
  const label = isDispute ? 'mail.dispute' : `mail.${topic}.action`;
  const usualFooter = BEYOND_RESET.includes(topic) ? 'mail.tellAdmin' : FOOTERS[kindOf(topic)];
  const footer = isDispute ? 'mail.ifYou' : usualFooter;
  return {
    language,
    brand,
    subject: oneLine(voice.say(`mail.${topic}.subject`, filled)),
    greeting: name ? voice.say('mail.helloName', { name: oneLine(name) }) : voice.say('mail.hello'),
    text: voice.say(`mail.${topic}.text`, filled),
    action:
      link && isPhrase(label)
        ? {
            label: voice.say(label, filled),
            url: linkUrl(realm, link, language),
            fallback: voice.say('mail.plainLink'),
            expiry: voice.say(isDispute ? 'mail.disputeExpiry' : 'mail.expiry', {
              duration: voice.duration(LINK_LIFE[link.purpose]),
            }),
          }
        : undefined,
    footer: footer && voice.say(footer),
  };
}

export function plainText({ greeting, text, action, footer, brand }: Content): string {
  const paragraphs = [greeting, text, action && `${action.label}\n${action.url}`, action?.expiry, footer, brand];
  return `${paragraphs.filter(Boolean).join('\n\n')}\n`;
}
