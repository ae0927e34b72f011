import { z } from 'zod';
import { databaseUrl, MAIN_SHARD, shardsSchema } from './database.js';
import { realmSchema, templateSchema } from './declaration.js';
import { suggestion } from './faults.js';
import { gatewaySchema } from './gateway.js';
import { mailSchema } from './mail.js';
import { certificate, checkKeyPair, pem } from './outbound.js';
import { checkReferences } from './realm-references.js';
import { checkSites, partitionSchema, siteName, sitesSchema } from './sites.js';
import { checkTemplated } from './template.js';
import { timersSchema } from './timers.js';
import { tracingSchema } from './tracing.js';
import { address, baseUrl, count, name, network, origin, realmName } from './values.js';

const serverTls = z
  .strictObject({
    cert: certificate.describe('A PEM file of the certificate, followed by its chain.'),
    key: pem.describe('A PEM file of its key.'),
  })
  .superRefine(checkKeyPair);

const listener = z
  .preprocess(
    (input) => (typeof input === 'object' ? input : { address: input }),
    z.strictObject({
      address: address.describe('A host and a port.'),
      tls: serverTls.optional().describe('Serves HTTPS. `SIGHUP` reads the files again.'),
    }),
  )
  .transform(({ address, tls }) => ({ ...address, tls }));

function listenerAt(fallback: string, description: string): z.ZodPrefault<typeof listener> {
  return listener.prefault(fallback).meta({ shorthand: 'address', default: fallback, description });
}

const listen = z.strictObject({
  identity: listenerAt('127.0.0.1:8080', 'Login pages and OpenID Connect.'),
  gateway: listenerAt('127.0.0.1:8000', 'The proxy.'),
  management: listenerAt('127.0.0.1:9000', "The API, health and the gateways' link. Keep it private."),
  admin: listener
    .optional()
    .meta({ shorthand: 'address', description: "The console and the API alone, for tenants' admins. Left out: none." }),
});

const log = z.strictObject({
  level: z
    .enum(['info', 'warn', 'error', 'silent'])
    .default('info')
    .describe('`info` writes one JSON line for each request.'),
});

/** These may be null, which is how a section reads when all its lines are commented out. */
export const SECTIONS = ['listen', 'log', 'shards', 'templates', 'realms', 'gateway', 'sites', 'partition', 'timers'];

/** `ballast.yaml`. The types, the defaults, the JSON Schema and the reference page all come from here. */
export const configSchema = z
  .strictObject({
    publicUrl: baseUrl
      .optional()
      .describe('Where browsers and apps reach identity; it may have a path. Left out: the listen address.'),
    listen: listen.prefault({}).describe('The addresses to serve on.'),
    consoleOrigins: z
      .array(origin)
      .max(20)
      .optional()
      .describe('Where browsers reach the console. Left out: `listen.management` and `listen.admin`.'),
    dataDir: z
      .string()
      .min(1)
      .default('./data')
      .describe('Holds the SQLite database and a generated master key, and what a gateway has heard.'),
    database: databaseUrl
      .optional()
      .describe('A `postgres://` URL, which may list a primary and its standbys. Left out: SQLite in `dataDir`.'),
    shards: shardsSchema
      .default({})
      .describe('More databases, by name. Each realm lives in one of them, or in `database`.'),
    databaseConnections: count(4, 1000)
      .default(10)
      .describe('For each process and PostgreSQL database. One more listens for news.'),
    trustedProxies: z
      .array(network)
      .default([])
      .describe('Addresses or ranges whose `X-Forwarded-For`, `-Proto` and `-Host` are believed.'),
    mail: mailSchema.optional().describe('The SMTP server for resets, invitations and notices. Left out: no mail.'),
    log: log.prefault({}).describe('The log, on standard output.'),
    tracing: tracingSchema.optional().describe('OpenTelemetry traces. Left out: none.'),
    templates: z
      .record(name, templateSchema)
      .default({})
      .describe('Settings that many realms share. A template has the keys of a realm, but for `users` and `legacy`.'),
    realms: z
      .record(
        realmName,
        realmSchema.superRefine((realm, context) =>
          realm.template === undefined ? checkReferences(realm, context) : undefined,
        ),
      )
      .default({})
      .describe('Realms, by name.'),
    gateway: gatewaySchema.prefault({}).describe('The proxy in front of your services.'),
    site: siteName.optional().describe('With several sites: which of them this is.'),
    sites: sitesSchema.default({}).describe('Every site, this one included, by name.'),
    partition: partitionSchema.prefault({}).describe('What sites do in a split, and after it. The same at each.'),
    timers: timersSchema.prefault({}).describe('How often periodic work is done. Shorter intervals cost more CPU.'),
  })
  .superRefine((config, context) => {
    const { realms, templates, database, shards } = config;
    const refuse = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
    const known = [MAIN_SHARD, ...Object.keys(shards)];
    if (database === undefined && known.length > 1) refuse(['shards'], 'needs database, since SQLite has no shards');
    checkSites(config, refuse);
    for (const [section, all] of Object.entries({ realms, templates })) {
      for (const [name, { shard = MAIN_SHARD }] of Object.entries(all)) {
        if (!known.includes(shard))
          refuse([section, name, 'shard'], `the file has no shard "${shard}"${suggestion(shard, known)}`);
      }
    }
    for (const [name, realm] of Object.entries(realms)) {
      if (realm.template !== undefined) checkTemplated(realm, templates, context, ['realms', name]);
    }
  });

export type Config = z.output<typeof configSchema>;
