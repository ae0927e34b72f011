import { emailLinkUrl, lifespanOf } from '../realms/mailing/email-links.js';
import { kindOf, type Letter, type Topic } from '../realms/mailing/outbox.js';
import { type Realm, translatorIn } from '../realms/realm.js';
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

/**
 * After these notices a password reset cannot help, since its mail would go to whoever made the change, or to nobody.
 */
const BEYOND_RESET: Topic[] = ['emailChanged', 'onHold', 'accountDeleted'];

/** A line break in a name could pass for a paragraph of the mail's own, or for a header. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, ' ');
}

function isPhrase(key: string): key is Phrase {
  return Object.hasOwn(en, key);
}

/** Also makes the mail's link, whose lifetime starts now. */
export function contentOf(realm: Realm, { topic, language, name, values, link }: Letter): Content {
  const brand = oneLine(realm.displayName);
  const translator = translatorIn(realm, language);
  const filled = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, oneLine(String(value))]));
  const isDispute = link?.purpose === 'dispute';
  const label = isDispute ? 'mail.dispute' : `mail.${topic}.action`;
  const usualFooter = BEYOND_RESET.includes(topic) ? 'mail.tellAdmin' : FOOTERS[kindOf(topic)];
  const footer = isDispute ? 'mail.ifYou' : usualFooter;
  return {
    language,
    brand,
    subject: oneLine(translator.say(`mail.${topic}.subject`, filled)),
    greeting: name ? translator.say('mail.helloName', { name: oneLine(name) }) : translator.say('mail.hello'),
    text: translator.say(`mail.${topic}.text`, filled),
    action:
      link && isPhrase(label)
        ? {
            label: translator.say(label, filled),
            url: emailLinkUrl(realm, link, language),
            fallback: translator.say('mail.plainLink'),
            expiry: translator.say(isDispute ? 'mail.disputeExpiry' : 'mail.expiry', {
              duration: translator.duration(lifespanOf(link)),
            }),
          }
        : undefined,
    footer: footer && translator.say(footer),
  };
}

export function plainText({ greeting, text, action, footer, brand }: Content): string {
  const paragraphs = [greeting, text, action && `${action.label}\n${action.url}`, action?.expiry, footer, brand];
  return `${paragraphs.filter(Boolean).join('\n\n')}\n`;
}
