import { z } from 'zod';
import { en, type Phrase } from '../wording/en.js';
import { LANGUAGES } from '../wording/languages.js';
import { PLACEHOLDER, type Wording } from '../wording/translator.js';
import { suggestion } from './faults.js';
import { setting } from './setting.js';

/** The logo is part of every page. */
const MAX_LOGO_KB = 64;
export const LOGO_TYPES: Record<string, string> = {
  '.png': 'image/png',
  '.jpg': 'image/jpeg',
  '.jpeg': 'image/jpeg',
  '.webp': 'image/webp',
  '.svg': 'image/svg+xml',
};

/** The loader has replaced a path with the file's content by now. */
const logo = z
  .string()
  .regex(/^data:image\/(png|jpeg|webp|svg\+xml);base64,[A-Za-z\d+/]+=*$/, {
    error: 'must be a PNG, JPEG, WebP or SVG file, or a base64 data: URL of one',
    abort: true,
  })
  .refine(
    (url) => Buffer.byteLength(url.slice(url.indexOf(',') + 1), 'base64') <= MAX_LOGO_KB * 1024,
    `must be at most ${MAX_LOGO_KB} KB`,
  );

const COLOUR_HINT = 'must be a colour such as "#0b5cad"; YAML needs the quotes';
const colour = z.string(COLOUR_HINT).regex(/^#([\da-f]{3}){1,2}$/i, COLOUR_HINT);

function placeholdersIn(text: string): string[] {
  return text.match(PLACEHOLDER) ?? [];
}

const phrases = z.record(z.string(), z.string().trim().min(1).max(1000)).superRefine((texts, context) => {
  for (const [key, text] of Object.entries(texts)) {
    const refuse = (message: string): void => context.addIssue({ code: 'custom', path: [key], message });
    if (!Object.hasOwn(en, key)) {
      refuse(`there is no such text${suggestion(key, Object.keys(en))}`);
      continue;
    }
    const known = [...new Set([...placeholdersIn(en[key as Phrase]), '{realm}'])];
    const unknown = placeholdersIn(text).find((placeholder) => !known.includes(placeholder));
    if (unknown) refuse(`cannot fill in ${unknown}; it knows ${known.join(', ')}`);
  }
});

export const lookDefaults = z.strictObject({
  language: setting(z.enum(LANGUAGES), 'en', 'For users whose app and browser ask for none of these.'),
});

export const lookSchema = z.strictObject({
  logo: logo
    .optional()
    .describe(`A PNG, JPEG, WebP or SVG file of up to ${MAX_LOGO_KB} KB. The API takes a \`data:\` URL.`),
  accent: colour.optional().describe('Buttons and links. Ballast shifts it where text would be hard to read.'),
  background: colour.optional().describe('Behind the card, in light mode.'),
  ...lookDefaults.shape,
  wording: (z.partialRecord(z.enum(LANGUAGES), phrases) as z.ZodType<Wording>)
    .optional()
    .describe('Texts of your own, by language and then by key, such as `signIn.title`.'),
});

export type Look = z.output<typeof lookSchema>;
