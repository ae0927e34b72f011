/**
 * Schemathesis makes requests, good and bad, from the API's own OpenAPI document, and holds each reply to that document.
 * To search further than CI does, set SEED and EXAMPLES.
 */
import { appendFileSync, copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { temporaryFolder } from '../../support/cleanup.js';
import { Installation, SECRETS } from '../../support/command.js';
import { send, serveEcho } from '../../support/http.js';
import { MailServer, refusal } from '../../support/mail-server.js';
import { Program } from '../../support/processes.js';
import { installed } from '../support/installed.js';
import { DEADLINE_MS, describeOffline } from '../support/offline.js';
import { makeTargets } from './api-targets.js';

const { SEED = '1', EXAMPLES = '15' } = process.env;
/** Random calls are counted for each operation, and sequences for the whole API. */
const BUDGET = `
[phases.fuzzing.generation]
max-examples = ${EXAMPLES}
[phases.stateful.generation]
max-examples = ${4 * Number(EXAMPLES)}
`;

interface Call {
  operation: string;
  phase: string;
  status: number;
}

async function runSchemathesis(documentUrl: string, targets: object): Promise<{ program: Program; calls: Call[] }> {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, 'targets.json'), JSON.stringify(targets));
  for (const name of ['schemathesis.toml', 'schemathesis_hooks.py']) {
    copyFileSync(new URL(name, import.meta.url), join(cwd, name));
  }
  appendFileSync(join(cwd, 'schemathesis.toml'), BUDGET);
  const program = new Program(
    installed('schemathesis'),
    ['run', documentUrl, '--checks=all', `--seed=${SEED}`, '--no-color'],
    { cwd, env: { BALLAST_ADMIN_TOKEN: SECRETS.BALLAST_ADMIN_TOKEN, PYTHONHASHSEED: '0' } },
  );
  await program.exited;
  const lines = readFileSync(join(cwd, 'calls.jsonl'), 'utf8').split('\n').filter(Boolean);
  return { program, calls: lines.map((line) => JSON.parse(line)) };
}

describeOffline('the management API keeps to its OpenAPI document', import.meta.url, () => {
  let operations: string[];
  let program: Program;
  let calls: Call[];

  beforeAll(async () => {
    const mail = await MailServer.start();
    mail.beforeAccepting = () => Promise.reject(refusal(550, 'No such mailbox'));
    const installation = await Installation.create({ mail: { url: mail.url, from: 'ballast@example.test' } });
    await installation.start();
    const documentUrl = `${installation.urls.management}/api/v1/openapi.json`;
    operations = Object.entries<object>((await send(documentUrl)).json.paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
    );
    const targets = await makeTargets(installation, operations, await serveEcho());
    ({ program, calls } = await runSchemathesis(documentUrl, targets));
  }, DEADLINE_MS);

  const operationsWithout = (isWanted: (call: Call) => boolean): string[] =>
    operations.filter((operation) => !calls.some((call) => call.operation === operation && isWanted(call)));

  test('no check fails', () => {
    expect(program.child.exitCode, program.output).toBe(0);
  });

  test('every operation succeeded, but those that need a second site or a bug', () => {
    expect(operationsWithout(({ status }) => status < 300)).toEqual([
      'POST /conflicts/{id}/resolve',
      'DELETE /errors/{fingerprint}',
    ]);
  });

  test('every operation got random input', () => {
    expect(operationsWithout(({ phase }) => phase === 'fuzzing')).toEqual([]);
  });

  test('sequences reached what their own calls had made', () => {
    const successes = calls.filter(({ phase, status }) => phase === 'stateful' && status < 300);
    expect(successes.filter(({ operation }) => /\{realm\}.*\{/.test(operation))).not.toEqual([]);
  });

  test("the API takes the document's examples", () => {
    const examples = calls.filter(({ phase }) => phase === 'examples');
    const refused = operationsWithout(({ phase, status }) => phase === 'examples' && status < 300);
    expect(examples).not.toEqual([]);
    expect(examples.filter(({ operation }) => refused.includes(operation))).toEqual([]);
  });
});
