import type { IncomingMessage, ServerResponse } from 'node:http';
import { renderPage } from '../http/page.js';

/** A service with no login code at all. What it knows of the user, it reads from the gateway's headers. */
export function sampleApp(request: IncomingMessage, response: ServerResponse): void {
  const told = Object.entries(request.headers).filter(([name]) => name.startsWith('x-user-'));
  const name = decodeURIComponent(String(request.headers['x-user-name'] ?? 'stranger'));
  const { headers, html } = renderPage(
    { title: `Hello, ${name}`, brand: 'Sample app' },
    <>
      <p>This app has no login code. The gateway sent it these headers.</p>
      <dl>
        {told.map(([header, value]) => (
          <>
            <dt>{header}</dt>
            <dd>{value}</dd>
          </>
        ))}
      </dl>
      <form method="post" action="/.ballast/logout?returnTo=/">
        <button type="submit">Sign out</button>
      </form>
    </>,
  );
  response.writeHead(200, headers).end(html);
}
