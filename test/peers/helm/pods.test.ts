/** Runs the real command with the files, arguments and variables that the chart gives each pod. */
import { expect, test } from 'vitest';
import { Host } from '../../deploy/host.js';
import { CONFIG_FOLDER } from '../../deploy/image.js';
import type { Yaml } from '../../deploy/yaml.js';
import { SECRETS } from '../../support/command.js';
import { reservePort } from '../../support/ports.js';
import { Postgres } from '../../support/postgres.js';
import { exampleValues, Release } from './release.js';

const { BALLAST_SECRET, BALLAST_GATEWAY_SECRET } = SECRETS;

function podFor({ config, env = [], envFrom = [] }: Yaml, database: string, names = {}): Promise<Host> {
  const peers = {
    GCP_DATABASE_URL: 'postgres://gcp.test/ballast',
    AZURE_DATABASE_URL: 'postgres://azure.test/ballast',
  };
  const secrets = {
    'ballast-identity': { BALLAST_SECRET, DATABASE_URL: database, ...peers },
    'ballast-gateway': { BALLAST_GATEWAY_SECRET },
  };
  const variables = [
    ...envFrom.flatMap(({ secretRef }) => Object.entries(secrets[secretRef.name])),
    ...env.map(({ name, valueFrom: { secretKeyRef } }) => [name, secrets[secretKeyRef.name][secretKeyRef.key]]),
  ];
  return Host.create(config, Object.fromEntries(variables), names);
}

test.each(['gcp', 'azure'] as const)("both files of the chart's example for %s pass the check", async (site) => {
  const release = new Release(exampleValues(site));
  for (const role of ['identity', 'gateway']) {
    const pod = await podFor(release.containers(role, CONFIG_FOLDER)[0], 'postgres://own.test/ballast');
    await pod.run(['check']);
  }
});

test("the chart's job and pods start, and its gateways outlive the database", async () => {
  const postgres = await Postgres.start();
  const release = new Release([...exampleValues('gcp'), { config: { site: null, sites: null, partition: null } }]);
  const database = await postgres.createDatabase();
  for (const step of release.containers('apply', CONFIG_FOLDER)) await (await podFor(step, database)).run(step.args);

  const [identitySpec] = release.containers('identity', CONFIG_FOLDER);
  const [gatewaySpec] = release.containers('gateway', CONFIG_FOLDER);
  const identity = await podFor(identitySpec, database);
  const gateway = await podFor(gatewaySpec, database, {
    // It refuses connections, as a Service does while none of its pods is ready.
    'ballast-management:9000': `127.0.0.1:${await reservePort()}`,
    'ballast-identity-pods:9000': identity.address(9000),
  });
  await identity.start(identitySpec.args);
  const firstRun = await gateway.start(gatewaySpec.args);
  const probes = (pod: Host, { startupProbe, livenessProbe, readinessProbe, ports }: Yaml): Promise<number[]> =>
    Promise.all(
      [startupProbe, livenessProbe, readinessProbe].map(async ({ httpGet: { port, path } }) => {
        const { containerPort } = ports.find(({ name }) => name === port);
        return (await pod.get(containerPort, path)).status;
      }),
    );
  expect(await probes(identity, identitySpec)).toEqual([200, 200, 200]);
  expect(await probes(gateway, gatewaySpec)).toEqual([200, 200, 200]);
  expect((await identity.get(8080, '/realms/acme/.well-known/openid-configuration')).status).toBe(200);

  await postgres.crash();
  await expect.poll(() => probes(identity, identitySpec)).toEqual([200, 200, 503]);
  await firstRun.stop();
  await gateway.start(gatewaySpec.args);
  expect(await probes(gateway, gatewaySpec)).toEqual([200, 200, 200]);

  const [, command] = /-- ballast (battery .*)/.exec(release.notes) ?? [];
  await gateway.run(command.replace('ballast-gateway-pods:9000', gateway.address(9000)).split(' '));
  const heard = async (): Promise<Yaml> => (await identity.get(9000, '/health/ready')).json;
  await expect.poll(heard).toMatchObject({ roles: { identity: { battery: { on: true } } } });

  const status = await gateway.installation.run(['status', '--at', `http://${gateway.address(9000)}`]);
  expect(status).toMatchObject({ code: 1, stdout: expect.stringMatching(/battery/i) });
});
