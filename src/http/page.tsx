import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ComponentChildren, VNode } from 'preact';
import { renderToString } from 'preact-render-to-string';
import type { Language } from '../wording/languages.js';
import { PAGE_STYLE } from './page-style.js';
import { type Colours, themeOf } from './theme.js';

/** A finished page, with the headers that make it safe to serve. */
export interface Page {
  headers: Record<string, string>;
  html: string;
}

export interface PageOptions {
  title: string;
  /** Left out: English. */
  language?: Language;
  /** Whose page this is, such as a realm's display name. */
  brand?: string | undefined;
  look?: (Colours & { logo?: string | undefined }) | undefined;
  /** Marks a page that reports a fault. */
  isFault?: boolean;
  isWide?: boolean;
  /** Inline scripts. Each must be a constant, never built from a request. */
  scripts?: (string | false | undefined)[];
  embeddable?: boolean;
  /** Lets the page load frames from any site. */
  hasFrames?: boolean | undefined;
}

const hashes = new LRUCache<string, string>({
  max: 1000,
  memoMethod: (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`,
});

// There is no `form-action`: browsers apply it to each redirect after a post, and an app may redirect anywhere.
function securityPolicy(styles: string[], scripts: string[], { embeddable, hasFrames }: PageOptions): string {
  const sources = (texts: string[]): string => texts.map((text) => hashes.memo(text)).join(' ');
  const directives = ["default-src 'none'", "base-uri 'none'", 'img-src data:', `style-src ${sources(styles)}`];
  if (scripts.length > 0) directives.push(`script-src ${sources(scripts)}`);
  if (hasFrames) directives.push('frame-src http: https:');
  if (!embeddable) directives.push("frame-ancestors 'none'");
  return directives.join('; ');
}

function Brand({ name, logo }: { name: string; logo: string | undefined }): VNode {
  if (logo) return <img class="logo" src={logo} alt={name} />;
  return (
    <p class="brand">
      <span class="mark" aria-hidden="true">
        {[...name][0]?.toUpperCase()}
      </span>
      {name}
    </p>
  );
}

export function renderPage(options: PageOptions, content: ComponentChildren): Page {
  const { title, language = 'en', brand, look, isFault, isWide } = options;
  const styles = [PAGE_STYLE, look && themeOf(look)].filter((style): style is string => Boolean(style));
  const scripts = (options.scripts ?? []).filter((script): script is string => Boolean(script));
  const html = renderToString(
    <html lang={language}>
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="robots" content="noindex" />
        <title>{brand ? `${title} · ${brand}` : title}</title>
        <link rel="icon" href="data:," />
        {styles.map((style) => (
          <style dangerouslySetInnerHTML={{ __html: style }} />
        ))}
      </head>
      <body>
        <main class={isWide ? 'wide' : undefined}>
          {brand && <Brand name={brand} logo={look?.logo} />}
          {isFault && !brand && (
            <svg class="fault" viewBox="0 0 36 36" aria-hidden="true">
              <circle cx="18" cy="18" r="9" />
              <path d="M18 13.5v5M18 22.25v.01" />
            </svg>
          )}
          <h1>{title}</h1>
          {content}
        </main>
        {scripts.map((script) => (
          <script dangerouslySetInnerHTML={{ __html: script }} />
        ))}
      </body>
    </html>,
  );
  return {
    html: `<!doctype html>${html}`,
    headers: {
      'content-type': 'text/html; charset=utf-8',
      'cache-control': 'no-store',
      'content-security-policy': securityPolicy(styles, scripts, options),
      // Under `no-referrer` a form would post with `Origin: null`, and look forged.
      'referrer-policy': 'same-origin',
      'x-content-type-options': 'nosniff',
      ...(options.embeddable ? {} : { 'x-frame-options': 'DENY' }),
    },
  };
}
