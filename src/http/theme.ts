import { type Colord, colord, extend } from 'colord';
import a11y from 'colord/plugins/a11y';
import { LRUCache } from 'lru-cache';

extend([a11y]);

export interface Colours {
  accent?: string | undefined;
  background?: string | undefined;
}

/**
 * WCAG asks for 4.5 between text and its background, and 3 around a control. Text gets more, to pass on a hover's grey
 * too.
 */
const CONTRAST = { text: 5.2, control: 3 };
const CARD = { light: '#fff', dark: '#151e2a' };

/** The colour, made just as much darker or lighter as it takes to stand out from the card. */
function standingOut(colour: Colord, mode: keyof typeof CARD, contrast: number): Colord {
  let shifted = colour;
  while (shifted.contrast(CARD[mode]) < contrast) shifted = shifted.lighten(mode === 'dark' ? 0.02 : -0.02);
  return shifted;
}

/** A button's fill and the text on it. */
export function buttonColours(accent: string, mode: keyof typeof CARD = 'light'): { fill: string; text: string } {
  // A brand's colour stays as it is on white. On the dark card, a navy button would vanish.
  const fill = mode === 'light' ? colord(accent) : standingOut(colord(accent), mode, CONTRAST.control);
  return { fill: fill.toHex(), text: fill.contrast('#fff') >= 4.5 ? '#fff' : '#000' };
}

function accentVariables(accent: string, mode: keyof typeof CARD): string {
  const { fill, text } = buttonColours(accent, mode);
  const hover = colord(fill).lighten(text === '#fff' ? -0.06 : 0.06);
  const link = standingOut(colord(accent), mode, CONTRAST.text);
  const glow = colord(fill).alpha(0.18);
  return `--accent: ${fill}; --on-accent: ${text}; --accent-hover: ${hover.toHex()}; --link: ${link.toHex()}; --glow: ${glow.toHex()};`;
}

const themes = new LRUCache<string, string, Colours>({
  max: 1000,
  memoMethod(_key, _stale, { context: { accent, background } }) {
    const light = `:root { ${accent ? accentVariables(accent, 'light') : ''} }`;
    const backdrop = background ? `body { background: ${colord(background).toHex()}; }` : '';
    const dark = `:root { ${accent ? accentVariables(accent, 'dark') : ''} }`;
    return `@media not (prefers-color-scheme: dark) { ${light} ${backdrop} } @media (prefers-color-scheme: dark) { ${dark} }`;
  },
});

/** The style that lays a realm's colours over the usual ones, if it has any. */
export function themeOf(colours: Colours): string | undefined {
  const { accent, background } = colours;
  return accent || background ? themes.memo(`${accent} ${background}`, { context: colours }) : undefined;
}
