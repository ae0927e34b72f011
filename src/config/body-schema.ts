import { createRequire } from 'node:module';
import type { FuncKeywordDefinition, ValidateFunction } from 'ajv';

const require = createRequire(import.meta.url);

/** The longest scheme, host name and port together. */
const MAX_ORIGIN_LENGTH = 270;

/** The same text for equal values, whatever the order of their keys. */
function canonical(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  const members = Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${canonical(member)}`);
  return `{${members.sort().join()}}`;
}

/** Ajv's own compares each pair of items, so one body could keep the gateway busy for minutes. */
const UNIQUE_ITEMS: FuncKeywordDefinition = {
  keyword: 'uniqueItems',
  type: 'array',
  schemaType: 'boolean',
  errors: false,
  error: { message: 'must NOT have duplicate items' },
  validate: (isAsked: boolean, items: unknown[]) => !isAsked || new Set(items.map(canonical)).size === items.length,
};

/**
 * The library's pattern for URLs is very slow on a long user part. It accepts any user and any path, so both are cut
 * off before it runs.
 */
function urlFormat(pattern: RegExp): (text: string) => boolean {
  return (text) => {
    const [, scheme = '', host = ''] = /^(\w+:\/\/)(?:[^/]+@)?([^/]*)/.exec(text) ?? [];
    const origin = scheme + host;
    return !/\s/.test(text) && origin.length <= MAX_ORIGIN_LENGTH && pattern.test(origin);
  };
}

/** Reads draft 2020-12, or draft 7 if the schema says so. A misspelled keyword would check nothing, so it throws. */
export function compileBodySchema(schema: Record<string, unknown>): ValidateFunction {
  // Loaded here, since they take megabytes and most files have no schema.
  const { Ajv }: typeof import('ajv') = require('ajv');
  const { Ajv2020 }: typeof import('ajv/dist/2020.js') = require('ajv/dist/2020.js');
  const addFormats: typeof import('ajv-formats') = require('ajv-formats');
  const Draft = String(schema.$schema).includes('draft-07') ? Ajv : Ajv2020;
  const ajv = new Draft({ strictTypes: false, strictTuples: false, ownProperties: true, logger: false });
  if (schema.$async) throw new Error('$async is not supported');
  addFormats.default(ajv).addFormat('url', urlFormat(addFormats.default.get('url') as RegExp));
  return ajv.removeKeyword('uniqueItems').addKeyword(UNIQUE_ITEMS).compile(schema);
}
