/** A session as the API and its user's own download show it. */

import { z } from 'zod';
import { timestamp } from '../../config/values.js';
import type { Session } from '../kinds/sessions.js';
import type { Realm } from '../realm.js';
import { sessionEnd } from './sessions.js';

export const sessionView = z.object({
  id: z.string(),
  offline: z.boolean(),
  startedAt: z.iso.datetime(),
  lastSeenAt: z.iso.datetime(),
  expiresAt: z.iso.datetime(),
  ip: z.string(),
  userAgent: z.string().nullable(),
});

export function showSession(realm: Realm, session: Session): z.output<typeof sessionView> {
  const { id, start, lastSeenAt } = session;
  return {
    id,
    offline: start.offlineFrom !== undefined,
    startedAt: timestamp(start.at),
    lastSeenAt: timestamp(lastSeenAt),
    expiresAt: timestamp(sessionEnd(realm, session)),
    ip: start.ip,
    userAgent: start.userAgent ?? null,
  };
}
