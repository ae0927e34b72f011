/** Runs the scripts in admin/ against both servers. What they see agrees, or has its row in differences/admin.ts. */
import { execFile } from 'node:child_process';
import { cpSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { PASSWORD, SECRET } from '../../keycloak/exports.js';
import { temporaryFolder } from '../../support/cleanup.js';
import { type InProcess, startInProcess } from '../../support/in-process.js';
import { MailServer } from '../../support/mail-server.js';
import { reservePort } from '../../support/ports.js';
import { until } from '../../support/processes.js';
import { installed } from '../support/installed.js';
import { ADMIN } from '../support/keycloak.js';
import { moveRealm } from './admin/realm.js';
import { readTranscript, surprises, type Transcript } from './admin/transcript.js';
import { onBoth, type Pair, type Side, sidesOf } from './both.js';
import { Comparison } from './comparison.js';

const SCRIPTS = join(import.meta.dirname, 'admin');

/** These programs end before Java's optimizing compiler, or a second thread to collect garbage, has paid for itself. */
const QUICK_JAVA = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];

/** Node finds a package only in a folder above the script. */
function nodeScript(name: string): string[] {
  const folder = temporaryFolder();
  cpSync(join(SCRIPTS, 'node'), folder, { recursive: true });
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  symlinkSync(installed('admin-client-node', 'node_modules'), join(folder, 'node_modules'));
  return [process.execPath, join(folder, name)];
}

/** Each client's command, and who gets mail from it. */
const CLIENTS = {
  node: { command: nodeScript('main.js'), mails: ['ada', 'ada', 'adam'] },
  python: {
    command: [installed('admin-client-python', 'bin/python'), join(SCRIPTS, 'helpdesk.py')],
    mails: ['ada', 'ada'],
  },
  java: {
    command: [
      ...[installed('java'), ...QUICK_JAVA, '-Dstdout.encoding=UTF-8', '-cp'],
      ...[`${installed('admin-client-java', 'lib')}/*:${installed('admin-client-java', 'classes')}`, 'Onboarding'],
    ],
    mails: ['ada'],
  },
  kcadm: { command: ['bash', join(SCRIPTS, 'setup.sh')], mails: [] },
};

const OPERATOR_SECRET = 'a-secret-of-thirty-two-characters';

const realmOf = (client: string) => `proof-${client}`;
const comparison = new Comparison();
let ballast: InProcess;
let provider: string;

beforeAll(async () => {
  // The address guard would refuse a provider on loopback.
  const settings = { keycloakAdminApi: true, outbound: { allow: ['127.0.0.1'] } };
  const realms = Object.keys(CLIENTS).map((client) => [realmOf(client), structuredClone(settings)]);
  const onboarding = { secret: OPERATOR_SECRET, grants: ['client_credentials'], serviceAccountRoles: ['operator'] };
  const operators = { roles: ['operator'], clients: { onboarding } };
  ballast = await startInProcess({ realms: { ...Object.fromEntries(realms), ballast: operators } });
  provider = `http://127.0.0.1:${await reservePort()}`;
});

async function run([command, ...args]: string[], side: Side, variables: object = {}) {
  const home = temporaryFolder();
  const env = {
    ...{ PATH: process.env.PATH, LANG: 'C.UTF-8', HOME: home, JAVA_HOME: installed('java', 'lib/jvm') },
    KCADM: installed('keycloak', 'bin/kcadm.sh'),
    KC_OPTS: QUICK_JAVA.join(' '),
    ...{ SERVER: side.urls.identity, REALM: side.realm, PASSWORD, SECRET, PROVIDER: provider, ...variables },
  };
  const { stdout } = await promisify(execFile)(command, args, { env, maxBuffer: 16 * 1024 * 1024 });
  return readTranscript(stdout, side.urls.identity, side.urls.management);
}

function expectAgreement(name: string, seen: Pair<Transcript>): void {
  expect(surprises(seen.keycloak)).toEqual({});
  expect(comparison.unexplained(name, seen.keycloak, seen.ballast)).toEqual([]);
}

test.each(Object.entries(CLIENTS))('%s', async (name, { command, mails }) => {
  const [mail, sides] = [await MailServer.start(), sidesOf(ballast.urls, realmOf(name))];
  await moveRealm(realmOf(name), ballast, mail, provider);
  expectAgreement(name, await onBoth(sides, (side) => run(command, side)));

  await until('the mails have come', () => mail.received.length >= 2 * mails.length);
  for (const { issuer } of Object.values(sides)) {
    const recipients = mail.received.filter(({ link }) => link.startsWith(issuer)).map(({ to }) => to.split('@')[0]);
    expect(recipients.sort(), issuer).toEqual(mails);
  }
});

test("an operator's script, on the management listener", async () => {
  // Ballast's operators need a second factor, so a script has a service account.
  const logins = {
    keycloak: { grantType: 'password', clientId: 'admin-cli', ...ADMIN },
    ballast: { grantType: 'client_credentials', clientId: 'onboarding', clientSecret: OPERATOR_SECRET },
  };
  const seen = await onBoth(sidesOf(ballast.urls, realmOf('tenant')), (side) => {
    const operator = { SERVER: side.urls.management, REALM: 'master', OPERATOR: JSON.stringify(logins[side.server]) };
    return run(nodeScript('operator.js'), side, { ...operator, PUBLIC_SERVER: side.urls.identity, TENANT: side.realm });
  });
  expectAgreement('operator', seen);
});

test('every row of the table has been seen', () => {
  expect(comparison.notShown('Admin API')).toEqual([]);
});
