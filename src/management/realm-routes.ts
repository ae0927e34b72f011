import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { realmSchema } from '../config/declaration.js';
import { suggestion } from '../config/faults.js';
import { settingsResource } from '../config/resources/settings.js';
import { checkTemplated } from '../config/template.js';
import { normalizeName } from '../config/user.js';
import { label, realmName, toggle } from '../config/values.js';
import { addToLog } from '../http/api-server.js';
import { optionalText, texts } from '../http/reply-fields.js';
import { type RealmRecord, realmKind } from '../realms/kinds/realm-record.js';
import { type Realms, unknownRealm } from '../realms/registry/realms.js';
import { plainSettings } from '../realms/resources/realm-settings.js';
import { Resources } from '../realms/resources/resources.js';
import { readTotals } from '../realms/resources/totals.js';
import { writeResource } from '../realms/resources/write.js';
import type { Declarations } from '../realms/setup/api-declarations.js';
import { editResources } from '../realms/setup/edit.js';
import { removeRealm } from '../realms/setup/remove-realm.js';
import { inByteOrder, mapPage, mergePages, type Page } from '../store/queries/page.js';
import type { Gathered } from '../store/shards/shards.js';
import type { Store } from '../store/store.js';
import type { Transaction } from '../store/transaction.js';
import { listOf, pageQuery, parse, requireFileKey } from './input.js';
import { listReply } from './replies.js';
import { requireTidyPath } from './resources/group-paths.js';
import { type Route, route } from './route.js';
import { requireVersion, withVersion } from './versions.js';

const DECLARES_ALL = ' (a PUT must itself declare all that it names, even what the API or an import has made)';

const realmPath = z.object({ realm: realmName });
const realmChanges = z.strictObject({ enabled: toggle });

export const realmView = z.object({
  name: z.string(),
  displayName: optionalText,
  enabled: z.boolean(),
  template: optionalText,
  issuer: z.string(),
  managedBy: z.enum(['file', 'api', 'import']),
  shard: z.string(),
});

export const callerView = z.object({
  type: z.string(),
  name: optionalText,
  operator: z.boolean().describe('May do everything.'),
  readsAll: z.boolean().describe('May call every GET.'),
  adminOf: texts.describe('The realms that they may manage.'),
});

type RealmView = z.output<typeof realmView>;

/** The names beyond `after` that start with `search`, in any letter case. */
function namesFound(names: string[], search: string, after = ''): string[] {
  const start = normalizeName(search);
  return names.filter((name) => normalizeName(name).startsWith(start) && inByteOrder(name, after) > 0);
}

export function realmRoutes(realms: Realms, declarations: Declarations): Route[] {
  function show(record: RealmRecord, shard: string): RealmView {
    const settings = plainSettings(record);
    return {
      name: record.id,
      displayName: settings.displayName ?? null,
      enabled: settings.enabled,
      template: settings.template ?? null,
      issuer: realms.issuerOf(record),
      managedBy: record.source?.by ?? 'import',
      shard,
    };
  }
  async function find(name: string): Promise<{ record: RealmRecord; shard: Store; shown: RealmView } | undefined> {
    const shard = (await realms.shards.find(name))?.shard;
    const record = await shard?.realm(name).get(realmKind, name);
    return shard && record && { record, shard, shown: show(record, shard.name) };
  }
  async function read(name: string, reply: FastifyReply): Promise<RealmView> {
    const found = await find(name);
    if (!found) throw unknownRealm();
    withVersion(reply, await found.shard.realm(name).dryRun((transaction) => versionOf(transaction, found.record)));
    return found.shown;
  }
  function listAll(after: string | undefined, search: string, limit: number): Promise<Gathered<Page<RealmView>>> {
    return realms.shards.gather(async (shard) => {
      // No index ignores letter case, and the names of 10,000 realms are read in a few milliseconds.
      const found = search === '' ? undefined : namesFound(await shard.realmNames(), search, after);
      const page = await shard.realmPage(realmKind, { ...(found && { ids: found.slice(0, limit) }), after, limit });
      const isLast = page.isLast && (found?.length ?? 0) <= limit;
      return [mapPage({ ...page, isLast }, (record) => show(record, shard.name))];
    });
  }
  async function listOwn(names: string[]): Promise<Gathered<Page<RealmView>>> {
    const items: RealmView[] = [];
    // One at a time, since a realm's record may be large.
    for (const name of names) {
      const found = await find(name);
      if (found) items.push(found.shown);
    }
    return { items: [{ items, isLast: true, bytes: 0 }], unavailable: [] };
  }

  const declaration = realmSchema.superRefine((realm, context) => {
    checkTemplated(realm, declarations.templates, context, [], DECLARES_ALL);
    if (realm.shard === undefined || realms.shards.named(realm.shard)) return;
    const names = realms.shards.all.map((shard) => shard.name);
    const message = `the file has no shard "${realm.shard}"${suggestion(realm.shard, names)}`;
    context.addIssue({ code: 'custom', path: ['shard'], message });
  });
  const one = { path: '/realms/:realm', reply: realmView, versioned: true } as const;

  return [
    route({
      method: 'GET',
      path: '/me',
      summary: 'Show who the caller is, and what they may do',
      access: 'filtered',
      reply: callerView,
      handle: async ({ caller: { actor, isOperator, readsAll, adminOf } }) => ({
        type: actor.type,
        name: actor.name ?? null,
        operator: isOperator,
        readsAll,
        adminOf,
      }),
    }),
    route({
      method: 'GET',
      path: '/realms',
      summary: 'List realms',
      access: 'filtered',
      query: pageQuery.extend({ search: label.optional().describe('The start of the name, in any letter case.') }),
      reply: listReply(realmView),
      async handle({ caller, query: { limit, cursor, search = '' } }) {
        const { items: pages, unavailable } = await (caller.readsAll
          ? listAll(cursor, search, limit + 1)
          : listOwn(namesFound(caller.adminOf, search, cursor)));
        const found = mergePages(pages, (first, second) => inByteOrder(first.name, second.name), limit);
        return listOf(found, limit, ({ name }) => name, unavailable);
      },
    }),
    route({
      method: 'GET',
      path: '/templates',
      summary: "List the file's templates",
      reply: listReply(z.object({ name: z.string() })),
      handle: async () => ({ items: Object.keys(declarations.templates).map((name) => ({ name })), next: null }),
    }),
    route({
      ...one,
      method: 'GET',
      summary: 'Show a realm',
      withoutRealm: true,
      handle: ({ params, reply }) => read(params.realm, reply),
    }),
    route({
      ...one,
      method: 'PUT',
      summary: 'Declare a realm as the file would, and so onboard a tenant',
      access: 'operators',
      body: declaration,
      example: { roles: ['editor'], clients: { wiki: { redirectUris: ['https://wiki.example.com/callback'] } } },
      creates: true,
      withoutRealm: true,
      async handle({ params, body, caller: { actor }, request, reply }) {
        const { realm: name } = parse(realmPath, params);
        const check = async (transaction: Transaction, before: RealmRecord | undefined): Promise<void> => {
          requireVersion(request, before && (await versionOf(transaction, before)));
          if (!before) requireFileKey('realm', name);
          const resources = Resources.of(transaction, realms.masterKey);
          for (const [index, group] of body.groups.entries()) {
            if (/\s\/|\/\s/.test(group.name)) await requireTidyPath(resources, group.name, ['groups', index, 'name']);
          }
        };
        if (await declarations.put(name, body, { actor, check })) reply.status(201);
        return read(name, reply);
      },
    }),
    route({
      ...one,
      method: 'PATCH',
      summary: 'Disable or enable a realm',
      access: 'operators',
      body: realmChanges,
      async handle({ realm, body, request, reply }) {
        const { name } = realm;
        await editResources(realm, async (resources) => {
          const { transaction } = resources;
          requireVersion(
            request,
            await versionOf(transaction, (await transaction.get(realmKind, name)) as RealmRecord),
          );
          await writeResource(resources, settingsResource, undefined, { by: 'api', suspended: !body.enabled });
        });
        return read(name, reply);
      },
    }),
    route({
      method: 'DELETE',
      path: one.path,
      summary: 'Delete a realm that the file does not declare, with all that it holds',
      access: 'operators',
      query: z.strictObject({ withUsers: toggle.default(false).describe('Needed if the realm has users.') }),
      versioned: true,
      withoutRealm: true,
      async handle({ params, query: { withUsers }, caller: { actor }, request }) {
        const check = async (transaction: Transaction, record: RealmRecord): Promise<void> =>
          requireVersion(request, await versionOf(transaction, record));
        const notes = await removeRealm(realms, params.realm, { withUsers, option: 'withUsers=true', actor, check });
        if (notes.length > 0) addToLog(request, { notes: notes.map(({ message }) => message) });
      },
    }),
  ];
}

/** More than is shown, since a PUT replaces all of it. The secrets in it are under seal. */
async function versionOf(
  transaction: Transaction,
  { source, declared, edited, suspended }: RealmRecord,
): Promise<object> {
  return { source, declared, edited, suspended, resources: (await readTotals(transaction)).checksum };
}
