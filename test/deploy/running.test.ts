/** Runs the real command with the files, arguments and variables that each deployment gives it. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { DRAIN_MS } from '../../src/http/listener.js';
import { SECRETS } from '../support/command.js';
import { describeWith } from '../support/needs.js';
import { Postgres } from '../support/postgres.js';
import { Program } from '../support/processes.js';
import { Host } from './host.js';
import { CONFIG_FOLDER } from './image.js';
import { readYaml, type Yaml } from './yaml.js';

const { BALLAST_SECRET, BALLAST_GATEWAY_SECRET } = SECRETS;

test('the systemd unit starts its file with no secret given, and writes only where it may', async () => {
  const unit = readFileSync('deploy/systemd/ballast.service', 'utf8');
  const setting = (name: string): string => new RegExp(`^${name}=(.*)$`, 'm').exec(unit)?.[1] as string;
  const argsOf = (name: string): string[] => setting(name).split(' ').slice(1);
  const config = readFileSync('deploy/systemd/ballast.yaml', 'utf8');
  const listen = 'listen: { identity: 0.0.0.0:8080, gateway: 0.0.0.0:8000, management: 0.0.0.0:9000 }';
  const machine = await Host.create(`${config}${listen}`, {});
  await machine.run(argsOf('ExecReload'));
  const ballast = await machine.start(argsOf('ExecStart'));

  expect((await machine.get(9000, '/health/ready')).status).toBe(200);
  expect(parse(config).dataDir).toBe(`/var/lib/${setting('StateDirectory')}`);
  expect(Number(setting('TimeoutStopSec'))).toBeGreaterThan(DRAIN_MS / 1000);
  await ballast.stop();
});

describeWith(['postgresql'], 'on PostgreSQL', () => {
  test('the Compose file runs both roles, and publishes all but management, on loopback', async () => {
    const postgres = await Postgres.start();
    const { identity, gateway, postgres: database } = readYaml('deploy/compose/compose.yaml').services;
    const config = readFileSync('deploy/compose/config/ballast.yaml', 'utf8');
    const values = { BALLAST_SECRET, BALLAST_GATEWAY_SECRET, DATABASE_URL: await postgres.createDatabase() };
    const variablesOf = ({ environment }: Yaml): Record<string, string> =>
      Object.fromEntries(Object.keys(environment).map((name) => [name, values[name]]));
    const first = await Host.create(config, variablesOf(identity));
    const second = await Host.create(config, variablesOf(gateway), { 'identity:9000': first.address(9000) });
    await first.run(['check']);
    const programs = [await first.start(identity.command), await second.start(gateway.command)];
    const script = gateway.healthcheck.test.at(-1).replace('127.0.0.1:9000', second.address(9000));

    expect(await new Program(process.execPath, ['-e', script]).exited).toEqual([0, null]);
    expect((await second.get(8000, '/.ballast/login')).headers.location).toMatch('http://localhost:8080/realms/main/');
    expect((await first.get(9001, '/api/v1/realms')).status).toBe(401);
    expect([...identity.ports, ...gateway.ports]).toEqual([8080, 9001, 8000].map((at) => `127.0.0.1:${at}:${at}`));
    expect(Object.keys(gateway.environment)).toEqual(['BALLAST_GATEWAY_SECRET']);
    expect(gateway.volumes).toEqual([`./config:${CONFIG_FOLDER}:ro`, `gateway:${parse(config).dataDir}`]);
    for (const value of [database.environment.POSTGRES_PASSWORD, ...Object.values(identity.environment)])
      expect(value).toMatch(/\$\{\w+:\?/);
    await Promise.all(programs.map((program) => program.stop()));
  });
});
