import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadConfig } from '../../../src/config/load.js';
import { configSchema } from '../../../src/config/schema.js';
import { DRAIN_MS } from '../../../src/http/listener.js';
import { CONFIG_FOLDER, DATA_FOLDER, instructions } from '../../deploy/image.js';
import type { Yaml } from '../../deploy/yaml.js';
import { temporaryFolder } from '../../support/cleanup.js';
import { exampleValues, helm, Release } from './release.js';

const ROLES = ['identity', 'gateway'];

const changed = (values: Yaml): Release => new Release([...exampleValues('gcp'), values]);
const release = changed({});
const serving = (role: string): Yaml => release.containers(role, CONFIG_FOLDER)[0];
const portOf = (role: string, listener: string): number =>
  Number(parse(serving(role).config).listen[listener].replace('0.0.0.0:', ''));

test.each(['gcp', 'azure'] as const)('helm lint has no warning for the example for %s', (site) => {
  expect(helm(['lint', '--strict'], exampleValues(site))).toContain('1 chart(s) linted, 0 chart(s) failed');
});

test("the chart runs this version, as the image's user, who owns the data folder", () => {
  const { securityContext, containers } = release.pods.gateway.spec;

  expect(containers[0].image.split(':').at(-1)).toBe(JSON.parse(readFileSync('package.json', 'utf8')).version);
  expect(instructions('USER')).toEqual([`${securityContext.runAsUser}:${securityContext.runAsGroup}`]);
  expect(instructions('RUN').at(-1)).toMatch(
    new RegExp(`useradd --uid ${securityContext.runAsUser} .* install -d -o ballast .* ${DATA_FOLDER}$`),
  );
});

test('a gateway is given its own secret, and learns nothing of databases or realms', () => {
  const { env, envFrom, config } = serving('gateway');

  expect(envFrom).toBeUndefined();
  expect(env.map(({ name }) => name)).toEqual(['BALLAST_GATEWAY_SECRET']);
  expect(Object.keys(parse(config)).sort()).toEqual(['dataDir', 'gateway', 'listen', 'site', 'trustedProxies']);
  expect(release.all('Secret')).toEqual([]);
});

test("a gateway's file has each key that a gateway reads", () => {
  const file = join(temporaryFolder(), 'ballast.yaml');
  const isRead = (key: string): boolean => {
    writeFileSync(file, `${key}: \${UNSET}`);
    try {
      return !loadConfig(file, 'gateway', {});
    } catch {
      return true;
    }
  };
  const readAndUnused = ['databaseConnections', 'partition'];
  const needed = Object.keys(configSchema.shape).filter((key) => isRead(key) && !readAndUnused.includes(key));
  const config = { log: { level: 'warn' }, tracing: { endpoint: 'http://collector:4318' }, timers: { report: '1s' } };
  const [gateway] = changed({ config }).containers('gateway', CONFIG_FOLDER);

  expect(Object.keys(parse(gateway.config)).sort()).toEqual(needed.sort());
});

test('the values in the manual make a file for each role', () => {
  const [, values] = /```yaml\n(.*?)```/s.exec(readFileSync('docs/deployment.md', 'utf8')) ?? [];
  const manual = new Release([parse(values)]);
  const file = join(temporaryFolder(), 'ballast.yaml');
  const [identity, gateway] = ROLES.map((role) => {
    writeFileSync(file, manual.containers(role, CONFIG_FOLDER)[0].config);
    return loadConfig(file, 'all', { DATABASE_URL: 'postgres://database/ballast' }).config;
  });

  expect(Object.keys(identity.realms)).toEqual(gateway.gateway.routes.map(({ realm }) => realm));
  expect(manual.all('Ingress')).toHaveLength(2);
});

test('a later values file takes a key out with null, and values reach the file as written', () => {
  const realm = { displayName: 'a: "b" #c\nd', tokens: { accessTtl: '5m' }, registration: false };
  const route = { path: '/', upstream: 'http://web:3000', rateLimit: { limit: 10_000_000 } };
  const first = { config: { realms: { kept: realm, gone: {} }, gateway: { routes: [route], workers: 2 } } };
  const later = { config: { site: null, realms: { gone: null }, gateway: { workers: null } } };
  const both = new Release([...exampleValues('gcp'), first, later]);
  const [identity, gateway] = ROLES.map((role) => both.containers(role, CONFIG_FOLDER)[0].config);

  expect(identity + gateway).not.toMatch(/null|gone|workers|^site:/m);
  expect(parse(identity).realms.kept).toEqual(realm);
  expect(gateway).toContain('limit: 10000000');
});

test("a gateway's state is on a volume of its own", () => {
  const { config, volumeMounts } = serving('gateway');
  const [claim] = release.get('StatefulSet', 'ballast-gateway').spec.volumeClaimTemplates;

  expect(volumeMounts).toContainEqual({ name: claim.metadata.name, mountPath: parse(config).dataDir });
});

test('identity can write to its dataDir', () => {
  const { config, volumeMounts } = serving('identity');
  const { volumes } = release.get('Deployment', 'ballast-identity').spec.template.spec;

  expect(volumeMounts).toContainEqual({ name: 'data', mountPath: parse(config).dataDir });
  expect(volumes).toContainEqual({ name: 'data', emptyDir: {} });
});

test.each(ROLES)('the ports of %s are those in its file, and it has the time to drain', (role) => {
  const { ports, config, lifecycle } = serving(role);
  const listeners = Object.keys(parse(config).listen);
  const delay = Number(lifecycle.preStop.exec.command[1]);

  expect(ports).toEqual(listeners.map((name) => ({ name, containerPort: portOf(role, name) })));
  expect(release.pods[role].spec.terminationGracePeriodSeconds).toBeGreaterThan(delay + DRAIN_MS / 1000);
});

test('no container is root, or can write to its image', () => {
  for (const [component, { spec }] of Object.entries(release.pods)) {
    expect(spec).toMatchObject({ automountServiceAccountToken: false, securityContext: { runAsNonRoot: true } });
    for (const { securityContext } of release.containers(component, CONFIG_FOLDER))
      expect(securityContext).toMatchObject({ readOnlyRootFilesystem: true, allowPrivilegeEscalation: false });
  }
});

test('each Service, budget, policy and autoscaler picks the pods of its own component', () => {
  for (const { metadata, spec } of release.all('Service', 'PodDisruptionBudget', 'NetworkPolicy')) {
    const selector = spec.podSelector ?? spec.selector;
    const component = metadata.labels['app.kubernetes.io/component'];
    expect(release.selected(selector.matchLabels ?? selector)).toEqual([component]);
    for (const { port, targetPort } of spec.ports ?? []) expect(port).toBe(portOf(component, targetPort));
  }
  for (const { metadata, spec } of release.all('HorizontalPodAutoscaler')) {
    expect(release.get(spec.scaleTargetRef.kind, metadata.name).spec.replicas).toBeUndefined();
  }
});

test('without autoscaling, the number of pods is as stated', () => {
  const fixed = { replicas: 3, autoscaling: { enabled: false } };
  const unscaled = changed({ identity: fixed, gateway: fixed });

  expect(unscaled.all('Deployment', 'StatefulSet').map(({ spec }) => spec.replicas)).toEqual([3, 3]);
  expect(unscaled.all('HorizontalPodAutoscaler')).toEqual([]);
});

test('a change restarts only the role that reads it', () => {
  const restarted = (config: object): string[] => {
    const { pods } = changed({ config });
    return ROLES.filter((role) => JSON.stringify(pods[role]) !== JSON.stringify(release.pods[role]));
  };

  expect(restarted({ realms: { globex: {} } })).toEqual(['identity']);
  expect(restarted({ gateway: { battery: { mode: 'auto' } } })).toEqual(['gateway']);
  expect(restarted({ log: { level: 'warn' } })).toEqual(ROLES);
});

test('the link and the battery switch reach pods that are not ready', () => {
  const serviceAt = (url: string): Yaml => release.get('Service', new URL(url).hostname).spec;
  const [ready, all] = parse(serving('gateway').config).gateway.identity.map(serviceAt);
  const switched = serviceAt(/--at (\S+)/.exec(release.notes)?.[1] as string);

  expect(ready.publishNotReadyAddresses).toBeUndefined();
  expect(all).toMatchObject({ publishNotReadyAddresses: true, selector: ready.selector });
  expect(switched).toMatchObject({ publishNotReadyAddresses: true, clusterIP: 'None' });
  expect(release.selected(switched.selector)).toEqual(['gateway']);
});

describe('the job', () => {
  const commands = (of: Release): string[] => of.containers('apply', CONFIG_FOLDER).map(({ args }) => args.join(' '));

  test('is all that applies the file, and lets a new site join first', () => {
    expect(serving('identity').args).toContain('--no-apply');
    expect(commands(release)).toEqual(['check', 'sites join', 'apply']);
    expect(commands(new Release(exampleValues('gcp'), { isInstall: false }))).toEqual(['check', 'apply']);
  });

  test('needs nothing that is installed after it', () => {
    const hooks = release.all().filter(({ metadata }) => metadata.annotations?.['helm.sh/hook']);
    const mounted = release.pods.apply.spec.volumes.map(({ configMap }) => configMap.name);

    expect(hooks.map(({ kind }) => kind)).toEqual(['NetworkPolicy', 'ConfigMap', 'Job']);
    expect(new Set(mounted)).toEqual(new Set([hooks[1].metadata.name]));
  });

  test('has the files that each role has', () => {
    const files = {
      volumes: [{ name: 'authority', secret: { secretName: 'authority' } }],
      volumeMounts: [{ name: 'authority', mountPath: '/etc/authority' }],
    };
    const withFiles = changed({ identity: files, gateway: files });

    for (const [component, { spec }] of Object.entries(withFiles.pods)) {
      expect(spec.volumes.filter(({ name }) => name === 'authority')).toEqual(files.volumes);
      for (const { volumeMounts } of withFiles.containers(component, CONFIG_FOLDER))
        expect(volumeMounts).toContainEqual(files.volumeMounts[0]);
    }
  });
});

describe('the planes', () => {
  const policyOf = (role: string, of = release): Yaml => of.get('NetworkPolicy', `ballast-${role}`).spec;
  const nameOf = ({ namespaceSelector, podSelector }: Yaml): string[] =>
    namespaceSelector ? Object.values(namespaceSelector.matchLabels) : release.selected(podSelector.matchLabels);
  const callers = (role: string, listener: string, of = release): string[] =>
    policyOf(role, of)
      .ingress.filter(({ ports }) => ports.some(({ port }) => port === portOf(role, listener)))
      .flatMap(({ from }) => (from.length > 0 ? from.flatMap(nameOf) : 'anybody'));

  test('no Ingress leads to a management port', () => {
    const backends = release.all('Ingress').flatMap(({ spec }) =>
      spec.rules.map(({ host, http }) => {
        const { name, port } = http.paths[0].backend.service;
        return [host, release.get('Service', name).spec.ports.find((each) => each.name === port.name).targetPort];
      }),
    );

    expect(Object.fromEntries(backends)).toEqual({
      'login.example.com': 'identity',
      'app.example.com': 'gateway',
      'admin.example.com': 'admin',
    });
  });

  test.each(ROLES)('the ingress controller reaches %s, and not its management port', (role) => {
    expect(callers(role, role)).toEqual(['traefik']);
    expect(callers(role, 'management')).toEqual([...ROLES, 'monitoring']);
    expect(callers(role, 'management', changed({ networkPolicy: { managementFrom: [] } }))).toEqual(ROLES);
  });

  test('the admin port is closed unless it has an Ingress', () => {
    expect(callers('identity', 'admin')).toEqual(['traefik']);
    expect(callers('identity', 'admin', changed({ ingress: { admin: { hosts: [] } } }))).toEqual([]);
  });

  test('identity and the job reach the databases, and a gateway does not', () => {
    const portsOut = (role: string): unknown[] =>
      policyOf(role).egress.flatMap(({ ports = [{ port: 'any' }] }) => ports.map(({ port }) => port));

    expect(portsOut('identity')).toContain(5432);
    expect(portsOut('apply')).toEqual([53, 53, 5432]);
    expect(portsOut('gateway')).toEqual([53, 53, portOf('identity', 'management'), 3000]);
    for (const { spec } of release.all('NetworkPolicy')) expect(spec.policyTypes).toEqual(['Ingress', 'Egress']);
  });

  test('policies can be left to the cluster', () => {
    const networkPolicy = { enabled: false, publicFrom: [], databaseEgress: [] };

    expect(changed({ networkPolicy }).all('NetworkPolicy')).toEqual([]);
  });
});

test.each([
  ['image.repository', ''],
  ['secrets.identity', ''],
  ['secrets.gateway', ''],
  ['config.publicUrl', ''],
  ['config.database', null],
  ['config.trustedProxies', []],
  ['config.consoleOrigins', null],
  ['config.gateway.origins', []],
  ['config.gateway.identity', 'http://elsewhere:9000'],
  ['config.listen', { management: '0.0.0.0:8080' }],
  ['networkPolicy.publicFrom', []],
  ['networkPolicy.databaseEgress', []],
])('%s is refused by name when it is %j', (path, value) => {
  const values = path.split('.').reduceRight((inner: unknown, key) => ({ [key]: inner }), value);

  expect(() => changed(values)).toThrow(path);
});
