import { availableParallelism } from 'node:os';
import { installPeers } from '../../test/peers/support/installed.js';
import { bearer, send } from '../../test/support/http.js';
import { interleave, median, megabytes } from '../measure.js';
import { figure, print, printTable, printTarget } from '../report.js';
import { bearerWorkload, type Contender, largerCases, Site, TOKENS } from './cases.js';
import { load, microseconds, pin, ROUNDS, type Sample, SECONDS, WARM_UP_RUNS } from './load.js';
import { batteryDrill, revocationDelay } from './outages.js';
import {
  type Peer,
  startAuthRequest,
  startBearerOauth2Proxy,
  startFastify,
  startHaproxy,
  startModAuthOpenidc,
  startPlainNginx,
  startUpstream,
} from './peers.js';
import { CONNECTIONS } from './wrk.js';

const MEMORY_REQUESTS = 1_000_000;
const SETTLING_SECONDS = 30;

/** A gateway that let everything through would win. */
async function requireRefusal({ name, url }: Contender, token: string): Promise<void> {
  const forged = `${token.slice(0, -20)}${[...token.slice(-20, -1)].reverse().join('')}A`;
  const { status } = await send(`${url}/orders`, { headers: bearer(forged) });
  if (status !== 401) throw new Error(`${name} answered ${status} to a forged token`);
}

/** Shows each token once, and gives what a request costs meanwhile. */
async function coldCost(contender: Contender): Promise<number> {
  const costs: number[] = [];
  while (contender.workload.sent < TOKENS) costs.push(microseconds(await load(contender)));
  return median(costs);
}

async function addedLatency(contender: Contender, upstream: string, rate: number): Promise<void> {
  const urls = [contender.url, upstream];
  const samples = await interleave(urls, 5, (url) => contender.workload.run(url, 3, rate));
  const [through = 0, direct = 0] = urls.map((url) => median(samples.get(url)?.map(({ p99 }) => p99) ?? []));
  printTarget(`ms added to the p99 at about ${figure(rate)} requests a second, with account fields`, through - direct, {
    atMost: 1,
  });
}

async function memoryGrowth(contender: Contender): Promise<void> {
  const resident = (): number => megabytes(contender.pids[0] as number, 'VmRSS');
  // An idle process has given memory back, and takes it again in its first seconds under load.
  await load(contender, SETTLING_SECONDS);
  const [before, end] = [resident(), contender.workload.sent + MEMORY_REQUESTS];
  while (contender.workload.sent < end) await load(contender, 5);
  const after = resident();
  printTarget(`memory after a million more requests, ${figure(after)} MB ÷ ${figure(before)} MB`, after / before, {
    atMost: 1.1,
  });
}

export async function gatewayBenchmark(): Promise<void> {
  installPeers('oauth2-proxy');
  const service = await startUpstream();
  const site = await Site.start(service.url);
  const token = await site.token();
  const setting = {
    upstream: service.url,
    issuer: site.shop().issuer,
    jwk: (await send(site.shop().endpoint('certs'))).json.keys[0],
  };
  const entry = (name: string, peer: Peer): Contender => ({ name, ...peer, workload: bearerWorkload([token]) });
  const ceiling = entry('nginx, no authentication', await startPlainNginx(setting));
  const ballast = entry('Ballast', await site.gateway());
  const haproxy = entry('HAProxy jwt_verify', await startHaproxy(setting));
  const authRequest = entry('nginx auth_request, caching verifier', await startAuthRequest(setting));
  const apache = entry('Apache mod_auth_openidc', await startModAuthOpenidc(setting));
  const fastify = entry('Fastify with jose', await startFastify(setting));
  const oauth2Proxy = entry('oauth2-proxy', await startBearerOauth2Proxy(setting));
  const peers = [haproxy, authRequest, apache, oauth2Proxy, fastify];
  const larger = await largerCases(site, token);
  const contenders = [ceiling, ...peers, ballast, ...Object.values(larger)];

  print(`\nGateway: ${CONNECTIONS} connections, median of ${ROUNDS} rounds of ${SECONDS} s`);
  for (const contender of [ballast, ...peers]) await requireRefusal(contender, token);
  pin(service.pids, 0);
  for (const { pids } of contenders) pin(pids, availableParallelism() - 1);
  const cold = await coldCost(larger.tokens);
  for (const contender of [authRequest, fastify, ballast, ...Object.values(larger)]) {
    for (let run = 0; run < WARM_UP_RUNS; run++) await load(contender);
  }
  const samples = await interleave(contenders, ROUNDS, (contender) => load(contender));

  const typical = (contender: Contender, pick: (sample: Sample) => number): number =>
    median(samples.get(contender)?.map(pick) ?? []);
  const cost = (contender: Contender): number => typical(contender, microseconds);
  const rate = (contender: Contender): number => typical(contender, ({ perSecond }) => perSecond);
  printTable(
    ['Gateway', 'Requests/s', 'CPU µs/request', '× nginx', 'p99 ms'],
    contenders.map((contender) => {
      const p99 = typical(contender, (sample) => sample.p99);
      return [
        contender.name,
        figure(rate(contender)),
        ...[cost(contender), cost(contender) / cost(ceiling), p99].map((value) => figure(value, 1)),
      ];
    }),
  );
  print(`A token's first request, with its ES256 signature check, costs ${figure(cold)} µs.`);
  for (const [peer, atMost] of [
    [haproxy, 1],
    [authRequest, 1],
    [apache, 0.7],
    [oauth2Proxy, 1],
    [fastify, 0.333],
  ] as const) {
    printTarget(`Ballast's CPU per request ÷ ${peer.name}`, cost(ballast) / cost(peer), { atMost });
  }
  for (const one of Object.values(larger))
    printTarget(`${one.name} ÷ the simple case`, cost(one) / cost(ballast), { atMost: 1.2 });
  await memoryGrowth(larger.account);
  await addedLatency(larger.account, service.url, rate(larger.account) / 2);
  await revocationDelay(site, token, ballast.url);
  await batteryDrill(service.url);
}
