import type { IncomingMessage } from 'node:http';

const WITH_PORT = /^\s*(?:([\d.]+):\d+|\[([\da-f:.]+)\](?::\d+)?)\s*$/i;

/**
 * Some proxies, such as Azure's Application Gateway, write `203.0.113.7:51000` or `[2001:db8::7]:51000` in
 * `X-Forwarded-For`. Later readers of the header would not recognise that as an address, so this removes the port.
 */
export function dropForwardedPorts({ headers }: IncomingMessage): void {
  const chain = headers['x-forwarded-for'];
  if (typeof chain !== 'string' || !chain.includes(':')) return;
  headers['x-forwarded-for'] = chain
    .split(',')
    .map((item) => item.replace(WITH_PORT, '$1$2'))
    .join();
}
