import { sessionKind } from '../realms/kinds/sessions.js';
import { type User, userKind } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';

/** The users who have a stored session, offline ones too, a batch at a time. An epoch may have ended that session. */
export async function* usersWithSessions({ store }: Realm, batchSize: number): AsyncGenerator<User[]> {
  let after: string | undefined;
  for (;;) {
    const sessions = await store.find(sessionKind, { orderBy: 'user_id', after, limit: batchSize });
    if (sessions.length === 0) return;
    const ids = [...new Set(sessions.map(({ start }) => start.userId))];
    yield* store.pages(userKind, { ids });
    after = ids.at(-1);
  }
}
