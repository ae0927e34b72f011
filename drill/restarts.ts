/** Faults in which a gateway starts again with no identity to ask, and so has only its state file to go by. */
import { bearer, type Reply, send } from '../test/support/http.js';
import { until } from '../test/support/processes.js';
import type { BallastProcess } from './ballast-process.js';
import type { History } from './history.js';
import { appAt } from './realms.js';
import type { RigSite } from './rig.js';
import { ask } from './traffic/client.js';

interface Tokens {
  good: string;
  revoked: string;
}

function show({ urls }: BallastProcess, token: string): Promise<Reply> {
  return send(urls.gateway, { headers: bearer(token) });
}

/** Two tokens that these gateways have let through. */
async function knownTokens({ nodes }: RigSite, gateways: BallastProcess[]): Promise<Tokens> {
  const issue = async () => (await appAt(nodes[0], 'shop').post('token', { grant_type: 'client_credentials' })).json;
  const token = async (): Promise<string> => until('a token', async () => (await issue())?.access_token);
  const tokens = { good: await token(), revoked: await token() };
  for (const gateway of gateways) {
    for (const one of Object.values(tokens)) {
      await until(`${gateway.name} takes a token`, async () => (await show(gateway, one)).status === 200);
    }
  }
  return tokens;
}

async function revoke({ nodes }: RigSite, gateways: BallastProcess[], token: string): Promise<void> {
  await until('a revocation', async () => (await appAt(nodes[0], 'shop').post('revoke', { token })).status === 200);
  for (const gateway of gateways) {
    await until(`${gateway.name} hears of it`, async () => (await show(gateway, token)).status === 401);
  }
}

async function startAndAsk(site: RigSite, gateway: BallastProcess, tokens: Tokens) {
  await gateway.start();
  const door = { site: site.name, urls: gateway.urls };
  const answerTo = async (token: string) => (await ask(door, () => show(gateway, token))).call;
  return { gateway: gateway.name, good: await answerTo(tokens.good), revoked: await answerTo(tokens.revoked) };
}

/** The gateway hears of a revocation that it cannot save. */
export async function fillDisk(site: RigSite, history: History): Promise<void> {
  const { gateway, feeds } = site;
  const tokens = await knownTokens(site, [gateway]);
  gateway.fillDisk();
  await revoke(site, [gateway], tokens.revoked);
  await gateway.stop();
  for (const relay of feeds) relay.cut();
  history.restarts.push({ ...(await startAndAsk(site, gateway, tokens)), wasDiskFull: true });
}

/** It restarts the node that runs both roles. */
export async function restartInOutage(site: RigSite, history: History): Promise<void> {
  const [, node] = site.nodes;
  const tokens = await knownTokens(site, [node]);
  await revoke(site, [node], tokens.revoked);
  await site.cloud.server.crash();
  await node.stop();
  history.restarts.push({ ...(await startAndAsk(site, node, tokens)), wasDiskFull: false });
}
