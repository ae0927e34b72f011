/** scim2-tester reads what a realm's SCIM endpoint says of itself, and holds it to that and to RFC 7643 and 7644. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { Directory } from '../../scim/directory.js';
import { Installation } from '../../support/command.js';
import { installed } from '../support/installed.js';

interface Result {
  check: string;
  resource: string | null;
  outcome: 'PASSED' | 'WARNING' | 'FAILED' | 'SKIPPED';
  reason: string;
}

let results: Result[];

beforeAll(async () => {
  const installation = await Installation.create({
    realms: { acme: { roles: ['provisioner'], scim: { role: 'provisioner' } } },
  });
  await installation.start();
  const { base, token } = await Directory.connect(installation.urls, 'acme');
  const { stdout } = await promisify(execFile)(
    installed('scim2-tester', 'bin/python'),
    ['test/peers/conformance/scim2_checks.py'],
    { env: { SCIM_URL: base, SCIM_TOKEN: token, SEED: process.env.SEED ?? '1' } },
  );
  results = JSON.parse(stdout);
});

function checksOn(resource: string | null, outcome: Result['outcome']): string[] {
  const found = results.filter((result) => result.resource === resource && result.outcome === outcome);
  return [...new Set(found.map(({ check }) => check))];
}

test('no check fails or warns', () => {
  expect(results.filter(({ outcome }) => outcome === 'FAILED' || outcome === 'WARNING')).toEqual([]);
});

test('the checks of discovery ran', () => {
  expect(checksOn(null, 'PASSED')).toEqual([
    'service_provider_config_endpoint',
    'service_provider_config_endpoint_methods',
    'query_all_resource_types',
    'access_invalid_resource_type',
    'resource_types_endpoint_methods',
    'query_all_schemas',
    'access_schema_by_id',
    'schema_by_id_methods',
    'access_invalid_schema',
    'schemas_endpoint_methods',
    'random_url',
  ]);
});

test.each(['User', 'Group'])('the checks of a %s ran, but for those of /.search, which is optional', (resource) => {
  expect(checksOn(resource, 'PASSED')).toEqual([
    'query_resource_type_by_id',
    'resource_type_by_id_methods',
    'resource_types_schema_validation',
    'object_creation',
    'object_creation_without_required_attribute',
    'object_creation_with_invalid_syntax',
    'object_query',
    'object_query_without_id',
    'object_query_with_attributes',
    'object_query_with_excluded_attributes',
    'object_list_with_attributes',
    'object_list_with_excluded_attributes',
    'object_replacement',
    'object_replacement_without_required_attribute',
    'object_replacement_with_invalid_syntax',
    'object_deletion',
    'check_add_attribute',
    'check_remove_attribute',
    'check_remove_required_attribute',
    'check_replace_attribute',
  ]);
  expect(checksOn(resource, 'SKIPPED')).toEqual(['search_with_attributes', 'search_with_excluded_attributes']);
});
