import { describe, expect, test } from 'vitest';
import { en, type Phrase } from '../../src/wording/en.js';
import { CATALOGUES, LANGUAGES, type Language } from '../../src/wording/languages.js';
import { PLACEHOLDER } from '../../src/wording/translator.js';

const PHRASES = Object.keys(en) as Phrase[];

/** Where the right word is the English one. */
const COGNATES: Partial<Record<Language, Phrase[]>> = {
  de: ['factor.code', 'account.name', 'account.passkey'],
  fr: ['factor.code'],
};

function placeholders(text: string): string[] {
  return (text.match(PLACEHOLDER) ?? []).sort();
}

describe.each(LANGUAGES.filter((language) => language !== 'en'))('the %s catalogue', (language) => {
  const catalogue = CATALOGUES[language];

  test('has the English keys, in their order', () => {
    expect(Object.keys(catalogue)).toEqual(PHRASES);
  });

  test('has the English placeholders in every text', () => {
    for (const phrase of PHRASES) {
      expect(placeholders(catalogue[phrase]), phrase).toEqual(placeholders(en[phrase]));
    }
  });

  test('leaves only cognates as they are in English', () => {
    expect(PHRASES.filter((phrase) => catalogue[phrase] === en[phrase])).toEqual(COGNATES[language] ?? []);
  });
});
