import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { newEmailLink } from '../../src/realms/mailing/email-links.js';
import { type Letter, post } from '../../src/realms/mailing/outbox.js';
import type { Realm } from '../../src/realms/realm.js';
import { openRealms } from '../../src/service/open-realms.js';
import { createLog } from '../../src/telemetry/log.js';
import { type Installation, SECRETS } from '../support/command.js';
import { bearer, type Sending, send } from '../support/http.js';
import { startInProcess } from '../support/in-process.js';

export const FROM = 'login@acme.test';
export const ADA = 'ada@example.test';

type Draft = Partial<Letter> & { purpose?: 'reset' | 'invite' | 'register' | 'confirm' };

function letterOf(realm: Realm, { purpose, ...draft }: Draft): Letter {
  const to = draft.to ?? ADA;
  const link = purpose && newEmailLink(realm, purpose, to);
  return { topic: purpose ?? 'passwordChanged', to, language: 'en', values: { username: 'ada' }, link, ...draft };
}

/** Posts letters into an installation's database, as another node would. */
export async function postOffice(installation: Installation) {
  const { config } = loadConfig(installation.file, 'all', installation.variables);
  const options = { publicUrl: installation.urls.identity, duty: 'command', log: createLog('silent') } as const;
  const { realms, close } = await openRealms(config, installation.variables, options);
  onTestFinished(close);
  realms.configure({ mail: config.mail });
  const api = (path: string, sending: Sending = {}) =>
    send(`${installation.urls.management}/api/v1${path}`, { ...sending, headers: bearer(SECRETS.BALLAST_ADMIN_TOKEN) });
  return {
    realms,
    api,
    jobs: async (state: string) => (await api(`/jobs?state=${state}`)).json.items,
    retry: ({ realm, id }) => api(`/realms/${realm}/jobs/${encodeURIComponent(id)}/retry`, { method: 'POST' }),
    async write(name: string, ...drafts: Draft[]): Promise<void> {
      const realm = await realms.get(name);
      await realm.store.transact(async (transaction) => {
        for (const draft of drafts) await post(realm, transaction, letterOf(realm, draft));
      });
    },
  };
}

/** Ballast with one mail server, and the realm `acme` unless `config` has others. */
export async function startMailing(mail: object, config: object = {}) {
  const ballast = await startInProcess({ mail: { from: FROM, ...mail }, realms: { acme: {} }, ...config }, 'identity');
  onTestFinished(ballast.stop);
  return { ...ballast, ...(await postOffice(ballast.installation)) };
}

export function invitations(count: number): Draft[] {
  return Array.from({ length: count }, (_, index) => ({ purpose: 'invite', to: `guest${index}@example.test` }));
}

/** A server that accepts connections, and does no more than `serve` does. */
export async function rawServer(serve: (socket: Socket) => void = () => {}) {
  const sockets: Socket[] = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}).resume());
    serve(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = (): void => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(close);
  return { url: `smtp://127.0.0.1:${(server.address() as AddressInfo).port}`, sockets, close };
}
