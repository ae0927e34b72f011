import { z } from 'zod';
import { ldapDelegate } from './ldap.js';
import { callSettings, checkEncryption, endpoints, extraHeaders, publicOnly } from './outbound.js';
import { duration } from './values.js';

const httpDelegate = z
  .strictObject({
    type: z.literal('http').describe('A server that answers over HTTP.'),
    format: z.enum(['json', 'basic', 'salesforce-soap']).default('json').describe('What the server speaks.'),
    endpoints: endpoints(['http', 'https']).describe('Equal servers. A call goes to the least busy.'),
    headers: extraHeaders.default({}).describe('Sent with each call, such as a secret that the server asks for.'),
    recheck: duration().optional().describe('A user must sign in again within this time. Left out: 1d.'),
    ...callSettings,
    publicOnly,
  })
  .superRefine((delegate, context) => {
    checkEncryption(delegate, (url) => url.protocol === 'https:', context);
    const taken = Object.keys(delegate.headers).find((name) => name.toLowerCase() === 'authorization');
    if (taken !== undefined && delegate.format === 'basic') {
      context.addIssue({
        code: 'custom',
        path: ['headers', taken],
        message: "carries the user's password in this format",
      });
    }
  });

export const delegateSchema = z.discriminatedUnion('type', [httpDelegate, ldapDelegate], 'must be http or ldap');

export type Delegate = z.output<typeof delegateSchema>;
export type HttpDelegate = z.output<typeof httpDelegate>;
