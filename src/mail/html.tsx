/** Mail programs drop style sheets, and agree only on how to lay out tables. So this uses tables and inline styles. */
import type { ComponentChildren, VNode } from 'preact';
import { renderToString } from 'preact-render-to-string';
import { buttonColours } from '../http/theme.js';
import type { Content } from './content.js';

/** The pages' colours in light mode. */
const COLOURS = { accent: '#0b5cad', page: '#f1f4f8', text: '#15202e', muted: '#526072', line: '#dde3ea' };
const FONT = "font-family:system-ui,-apple-system,'Segoe UI',Roboto,Helvetica,Arial,sans-serif";
const PARAGRAPH = 'margin:0 0 16px;white-space:pre-line';
const SMALL = `margin:0 0 8px;font-size:14px;color:${COLOURS.muted}`;

export interface MailLook {
  accent: string | undefined;
  /** A `cid:` URL. */
  logo: string | undefined;
}

function Box({ table, cell, children }: { table: string; cell: string; children: ComponentChildren }): VNode {
  return (
    <table role="presentation" style={`border-spacing:0;${table}`}>
      <tr>
        <td style={cell}>{children}</td>
      </tr>
    </table>
  );
}

function Action({ action, accent }: { action: NonNullable<Content['action']>; accent: string }): VNode {
  const { fill, text } = buttonColours(accent);
  return (
    <>
      <Box table="margin:24px 0" cell={`padding:12px 24px;border-radius:8px;background:${fill}`}>
        <a href={action.url} style={`display:block;color:${text};font-weight:600;text-decoration:none`}>
          {action.label}
        </a>
      </Box>
      <p style={SMALL}>
        {action.expiry} {action.fallback}
      </p>
      <p style="margin:0;font-size:12px;line-height:1.4;word-break:break-all">
        <a href={action.url} style={`color:${COLOURS.muted}`}>
          {action.url}
        </a>
      </p>
    </>
  );
}

export function htmlOf(content: Content, { accent = COLOURS.accent, logo }: MailLook): string {
  const { language, brand, subject, greeting, text, action, footer } = content;
  const card = `padding:32px;background:#fff;border:1px solid ${COLOURS.line};border-top:4px solid ${accent};border-radius:12px`;
  const html = renderToString(
    <html lang={language}>
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{subject}</title>
      </head>
      <body style={`margin:0;background:${COLOURS.page}`}>
        <Box table={`width:100%;background:${COLOURS.page}`} cell="padding:32px 12px">
          <Box
            table="width:100%;max-width:560px;margin:0 auto;table-layout:fixed"
            cell={`${card};${FONT};font-size:16px;line-height:1.5;color:${COLOURS.text};overflow-wrap:break-word`}
          >
            {/* Webmail drops the outer element, and its language with it. */}
            <div lang={language}>
              <p style="margin:0 0 24px;font-weight:600">
                {logo ? <img src={logo} alt={brand} height="48" style="max-width:100%;object-fit:contain" /> : brand}
              </p>
              <h1 style="margin:0 0 20px;font-size:22px;line-height:1.25">{subject}</h1>
              <p style={PARAGRAPH}>{greeting}</p>
              <p style={PARAGRAPH}>{text}</p>
              {action && <Action action={action} accent={accent} />}
              {footer && (
                <p style={`${SMALL};margin:24px 0 0;padding-top:16px;border-top:1px solid ${COLOURS.line}`}>{footer}</p>
              )}
            </div>
          </Box>
        </Box>
      </body>
    </html>,
  );
  return `<!doctype html>${html}`;
}
