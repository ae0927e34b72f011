import { beforeAll, expect, test } from 'vitest';
import { TRIP_AT } from '../../src/outbound/breaker.js';
import { type InProcess, startInProcess } from '../support/in-process.js';
import { addTenant, answer, type Behaviour, checkPassword, passwordServer, statusCounts } from './tenant.js';

let ballast: InProcess;

beforeAll(async () => {
  ballast = await startInProcess({});
});

test.for<[string, Behaviour, (turn: number) => string]>([
  ['hangs up on one name', (response) => response.destroy(), () => 'odd'],
  ['hangs up on many names from one address', (response) => response.destroy(), (turn) => `odd%${turn}`],
  ['answers many names with an error', answer('', 500), (turn) => `odd${turn}`],
])('a server that %s still serves the other users', async ([, fail, nameOf]) => {
  const server = await passwordServer((response, asked) =>
    (asked.body.includes('"odd') ? fail : checkPassword())(response, asked),
  );
  const tenant = await addTenant(ballast, [server.url]);
  for (let turn = 0; turn < 2 * TRIP_AT; turn++) expect((await tenant.login(nameOf(turn))).status).toBe(503);
  // These come from the same address, as all users do behind a proxy that is not listed.
  expect(statusCounts(await tenant.burst(4))).toEqual({ 200: 4 });
});
