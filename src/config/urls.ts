import { z } from 'zod';
import { isLoopback } from './outbound.js';

function isWebUrl(url: URL | null): url is URL {
  return url !== null && ['http:', 'https:'].includes(url.protocol) && url.username + url.password + url.hash === '';
}

/** Where a browser or a notice is sent. */
export const endpointUrl = z
  .string()
  .max(2048)
  .refine((text) => isWebUrl(URL.parse(text)), {
    error: 'must start with https:// or http://, and have no user or fragment',
    abort: true,
  })
  .meta({ format: 'uri' });

/** Where keys or identities come from. Without TLS, anyone on the way could sign in as anybody. */
export const trustedUrl = endpointUrl
  .refine((text) => {
    const url = new URL(text);
    return url.protocol === 'https:' || isLoopback(url);
  }, 'must start with https://, other than on loopback')
  .meta({ format: 'uri' });
