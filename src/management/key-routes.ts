import { z } from 'zod';
import { DAY, duration, timestamp } from '../config/values.js';
import { texts, time } from '../http/reply-fields.js';
import { rotateKeys, withdrawKey } from '../realms/keys/signing-key-rotation.js';
import type { Realm } from '../realms/realm.js';
import type { Realms } from '../realms/registry/realms.js';
import { type List, repeatableOf } from './input.js';
import { listReply } from './replies.js';
import { type Route, route } from './route.js';

const KEYS = '/realms/:realm/keys';

const rotation = z.strictObject({ signsIn: duration(0, 30 * DAY).prefault('1h') });

export const keyView = z.object({
  kid: z.string(),
  algorithm: z.string(),
  state: z.enum(['waiting', 'signing', 'retiring']),
  signsFrom: time,
  awaitedSites: texts.optional(),
  retiresAt: time.nullable(),
});

type KeyView = z.output<typeof keyView>;

function showKeys({ keys, store: { now } }: Realm): List<KeyView> {
  const items = keys.published(now).map(
    (key): KeyView => ({
      kid: key.kid,
      algorithm: key.algorithm,
      state:
        keys.current(key.algorithm, now) === key
          ? 'signing'
          : key.signsFrom > now || key.awaited.length > 0
            ? 'waiting'
            : 'retiring',
      signsFrom: timestamp(key.signsFrom),
      awaitedSites: key.awaited.length > 0 ? key.awaited : undefined,
      retiresAt: key.retiresAt === undefined ? null : timestamp(key.retiresAt),
    }),
  );
  return { items, next: null };
}

export function keyRoutes(realms: Realms): Route[] {
  return [
    route({
      method: 'GET',
      path: KEYS,
      summary: 'List the published signing keys',
      reply: listReply(keyView),
      handle: async ({ realm }) => showKeys(realm),
    }),
    route({
      method: 'POST',
      path: KEYS,
      summary: 'Publish a successor for each signing key',
      body: rotation,
      reply: listReply(keyView),
      creates: true,
      async handle({ realm, body, request }) {
        await rotateKeys(realm, body.signsIn, repeatableOf(request));
        return showKeys(await realms.get(realm.name));
      },
    }),
    route({
      method: 'DELETE',
      path: `${KEYS}/:kid`,
      summary: 'Withdraw a key that is not signing',
      handle: ({ realm, params }) => withdrawKey(realm, params.kid),
    }),
  ];
}
