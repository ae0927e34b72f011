import { loadConfig } from '../../config/load.js';
import { sessionKind } from '../../realms/kinds/sessions.js';
import { userKind } from '../../realms/kinds/users.js';
import type { Realm } from '../../realms/realm.js';
import { raiseRealmEpoch, raiseUserEpoch } from '../../realms/revocations/epochs.js';
import { endSession } from '../../realms/sessions/sessions.js';
import { findUserByName } from '../../realms/users/users.js';
import { realmNamed, withExistingRealms } from '../../service/open-realms.js';
import { Failure } from '../../telemetry/errors.js';
import { report } from '../terminal/output.js';

export interface RevokeOptions {
  config: string;
  realm: string;
  user?: string;
  session?: string;
  all?: boolean;
  json?: boolean;
}

export async function revoke(options: RevokeOptions): Promise<void> {
  if (options.user === undefined && options.session === undefined && !options.all) {
    throw new Failure('invalid', 'usage', 'Say what to end: --user NAME, --session ID or --all.');
  }
  const { config } = loadConfig(options.config, 'database', process.env);
  await withExistingRealms(config, async (realms) => {
    const realm = await realmNamed(realms, options.realm);
    const { ended, text } = await end(realm, options);
    report(options, { realm: realm.name, ...ended }, `Ended ${text} in ${realm.name}.`);
  });
}

async function end(realm: Realm, { user: name, session }: RevokeOptions): Promise<{ ended: object; text: string }> {
  if (name !== undefined) {
    const user = (await findUserByName(realm, name, true)) ?? (await realm.store.get(userKind, name));
    if (!user) throw new Failure('not-found', 'unknown_user', `${realm.name} has no user "${name}".`);
    await realm.store.transact((transaction) => raiseUserEpoch(transaction, user.id));
    return { ended: { userId: user.id }, text: `every session of ${user.username}` };
  }
  if (session !== undefined) {
    const { store, settings } = realm;
    const wasLive = await store.transact(async (transaction) => {
      const mayBeOffline = !(await transaction.knows(sessionKind, session));
      return endSession(
        transaction,
        session,
        mayBeOffline ? transaction.now + settings.sessions.offlineMax : undefined,
      );
    });
    if (!wasLive && store.peers.length > 0) {
      return { ended: { sessionId: session, wasLive }, text: `session ${session}, if another site has it,` };
    }
    if (!wasLive) throw new Failure('not-found', 'unknown_session', `${realm.name} has no live session "${session}".`);
    return { ended: { sessionId: session }, text: `session ${session}` };
  }
  await raiseRealmEpoch(realm);
  return { ended: { all: true }, text: 'every session' };
}
