/** What follows from a definition alone, for each kind that the file can declare. A new kind needs only its sample here. */
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { EVENT_TYPES } from '../../src/config/audit.js';
import { formatFault, validate } from '../../src/config/faults.js';
import { DEFINITIONS, isStandalone } from '../../src/config/resources/all.js';
import { declaredIn } from '../../src/config/resources/definition.js';
import { roleResource } from '../../src/config/resources/role.js';
import { configSchema } from '../../src/config/schema.js';
import { exportRealm } from '../../src/realms/export/export.js';
import { eventKind } from '../../src/realms/kinds/audit.js';
import { writeResource } from '../../src/realms/resources/write.js';
import { applyFile } from '../../src/realms/setup/apply-file.js';
import { editResources, readResources } from '../../src/realms/setup/edit.js';
import { LocalSite } from '../sites/local-site.js';
import { ES256 } from './fixture.js';

const SECRET = 'hush-0123456789abcdef0123456789abcdef';
/** One resource of each kind. Where it can, it has `SECRET` as a secret and refers to the role `staff`. */
const SAMPLES: Record<string, object> = {
  clientScopes: { sample: { roles: ['staff'] } },
  delegate: { type: 'http', endpoints: ['https://accounts.test/check'], headers: { 'X-Key': SECRET } },
  identityProviders: {
    sample: { type: 'github', clientId: 'acme', clientSecret: SECRET, rules: [{ roles: ['staff'] }] },
  },
  webhooks: { sample: { url: 'http://127.0.0.1:1/events', secret: SECRET, events: ['login.failed'] } },
  clients: { sample: { secret: SECRET, allowedRoles: ['staff'], accessTtl: '90s' } },
  roles: ['staff', { name: 'sample', includes: ['staff'] }],
  groups: [{ name: 'sample', roles: ['staff'] }],
};
const BASE = { ...ES256, roles: ['staff'] };

let site: LocalSite;

beforeAll(async () => {
  site = await LocalSite.open();
});

describe.each(DEFINITIONS.filter(({ section }) => section))('$kind', (definition) => {
  const { kind, noun, secrets, references } = definition;
  const name = definition.name ? 'sample' : kind;
  const own = { ...BASE, [kind]: SAMPLES[kind] };
  const edited = (from: string, to: string) => JSON.parse(JSON.stringify(own).replace(from, to));
  let count = 0;

  /** A realm of its own, which has only `BASE` so far. */
  async function newRealm() {
    const realm = `${kind}-${++count}`;
    const apply = async (declaration: object, options = {}, templates = {}) => {
      const file = configSchema.parse({ templates, realms: { [realm]: declaration } });
      // Otherwise it would go on to disable or prune the other tests' realms.
      const only = { unreachable: [{ realm, message: '' }], unavailableShards: [] };
      const { realms, failed } = await applyFile(site.realms, file, { ...options, only });
      expect(failed).toEqual([]);
      return realms[0]?.changes ?? [];
    };
    await apply(BASE);
    const loaded = () => site.realms.get(realm);
    return {
      apply,
      loaded,
      find: async () => readResources(await loaded(), (resources) => resources.find(definition, name)),
      events: async () => (await site.shard.realm(realm).find(eventKind)).map(({ event }) => event),
      stored: () => site.records(realm),
    };
  }

  test('is added once, with a line in the diff and an event', async () => {
    expect(declaredIn(definition, configSchema.parse({ realms: { own } }).realms.own)).toContainEqual(
      expect.objectContaining({ name }),
    );
    const { apply, events, find } = await newRealm();
    const rehearsed = await apply(own, { dryRun: true });
    expect(await find()).toBeUndefined();
    expect(await apply(own)).toEqual(rehearsed);
    expect(await apply(own, { prune: true })).toEqual([]);

    const [type, line] = isStandalone(definition)
      ? [`${noun.replaceAll(' ', '_')}.created`, { kind: noun, name, action: 'added' }]
      : [
          'realm.updated',
          {
            kind: 'realm',
            settings: expect.arrayContaining([expect.objectContaining({ key: expect.stringMatching(`^${kind}`) })]),
          },
        ];
    expect(rehearsed).toMatchObject([line]);
    expect(EVENT_TYPES).toContain(type);
    expect(await events()).toContainEqual(
      expect.objectContaining({ type, changes: JSON.parse(JSON.stringify(rehearsed[0].settings)) }),
    );
  });

  test('comes from a template too, and is pruned, and is then made anew', async () => {
    const { apply, find } = await newRealm();
    await apply({ template: 'shared' }, {}, { shared: own });
    const first = await find();
    expect(await apply(own)).toMatchObject([{ kind: 'realm', settings: [{ key: 'template' }] }]);
    expect(await apply(BASE, { prune: true })).toHaveLength(1);
    expect(await find()).toBeUndefined();
    await apply(own);
    expect((await find()).record.uid).not.toBe(first.record.uid);
  });

  test('is exported as it was declared', async () => {
    const { apply, loaded } = await newRealm();
    await apply(own);
    const text = (await exportRealm(await loaded())).replace(/\$\{\w+\}/g, SECRET);
    const [exported] = Object.values<object>(parse(text).realms);
    // A webhook's whole address is a secret.
    if (kind === 'webhooks') exported[kind].sample.url = own[kind].sample.url;
    expect(await apply(exported, { prune: true })).toEqual([]);
  });

  if (secrets)
    test('has its secret in no diff, event, export or record', async () => {
      const { apply, events, loaded, stored } = await newRealm();
      const changes = [await apply(own), await apply(edited(SECRET, `${SECRET}-new`))];
      expect(changes[1]).toMatchObject([{ settings: [{ action: 'changed' }] }]);
      expect(
        JSON.stringify([changes, await events(), await exportRealm(await loaded()), await stored()]),
      ).not.toContain('hush');
    });

  if (references)
    test('must name a role that exists, and follows its new name', async () => {
      const faulty = { ...own, roles: [...own.roles.slice(1), 'stuff'] };
      expect(validate(configSchema, { realms: { faulty } }).faults.map(formatFault)).toEqual([
        expect.stringMatching(`^realms.faulty.${kind}.*: the realm declares no role "staff"; did you mean "stuff"\\?$`),
      ]);

      const { apply, find, loaded } = await newRealm();
      const [{ settings }] = declaredIn(definition, configSchema.parse({ realms: { own } }).realms.own).slice(-1);
      await apply(ES256, { prune: true });
      await editResources(await loaded(), async (resources) => {
        await writeResource(resources, roleResource, 'staff', { by: 'api', settings: {} });
        await writeResource(resources, definition, name, { by: 'api', settings });
        await writeResource(resources, roleResource, 'staff', { by: 'api', name: 'crew' });
      });
      expect(JSON.stringify((await find()).settings)).toMatch(/^(?!.*staff).*"crew"/);
    });
});
