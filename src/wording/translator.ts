import type { Catalogue, Phrase } from './en.js';
import { CATALOGUES, type Language } from './languages.js';

export const PLACEHOLDER = /\{(\w+)\}/g;

/** A realm's own texts, in place of Ballast's. */
export type Wording = Partial<Record<Language, Partial<Catalogue>>>;
export type Values = Record<string, string | number>;

const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

/** Speaks for one realm, in one language. What it gives is plain text, which whoever shows it must escape. */
export class Translator {
  constructor(
    readonly language: Language,
    private readonly realm: string = '',
    private readonly wording: Wording = {},
  ) {}

  /** The text is filled in one pass, so braces in a value stay braces. */
  readonly say = (phrase: Phrase, values: Values = {}): string => {
    const text = this.wording[this.language]?.[phrase] ?? CATALOGUES[this.language][phrase];
    return text.replace(PLACEHOLDER, (_, name: string) => String(name === 'realm' ? this.realm : (values[name] ?? '')));
  };

  duration(milliseconds: number): string {
    const [unit, size] = UNITS.find(([, size]) => milliseconds % size === 0) ?? ['second', 1000];
    const format = new Intl.NumberFormat(this.language, { style: 'unit', unit, unitDisplay: 'long' });
    return format.format(Math.round(milliseconds / size));
  }

  /** In UTC, since the server does not know where the reader is. */
  moment(time: number): string {
    const format = new Intl.DateTimeFormat(this.language, { dateStyle: 'medium', timeStyle: 'short', timeZone: 'UTC' });
    return `${format.format(time)} UTC`;
  }
}
