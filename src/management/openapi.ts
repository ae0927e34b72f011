import { z } from 'zod';
import { PROBLEM_TYPE } from '../http/problem.js';
import { VERSION } from '../telemetry/version.js';
import { isUnderRealm, type Route } from './route.js';

export const API_PREFIX = '/api/v1';

const problem = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string().describe('Stable, for programs.'),
  detail: z.string().describe('For people.'),
  requestId: z.string(),
  errors: z.array(z.object({ field: z.string(), detail: z.string() })).optional(),
});

/**
 * The patterns that a caller can check a text with. One with flags would lose them in JSON Schema, and one that
 * follows a step such as `trim` is not about the text as it is sent. Either would forbid what the API takes.
 */
function statablePatterns({ _zod: { def } }: z.core.$ZodString): string[] {
  const patterns: string[] = [];
  for (const check of def.checks ?? []) {
    if (check instanceof z.core.$ZodCheckOverwrite) break;
    const pattern = check instanceof z.core.$ZodCheckRegex ? check._zod.def.pattern : undefined;
    if (pattern?.flags === '') patterns.push(pattern.source);
  }
  return patterns;
}

/** JSON Schema has no `includes`, and its `duration` is ISO 8601's. */
const FOREIGN_FORMATS = ['duration', 'includes'];

function schemaOf(schema: z.ZodType): z.core.JSONSchema.JSONSchema {
  const { $schema: _, ...described } = z.toJSONSchema(schema, {
    io: 'input',
    override({ zodSchema, jsonSchema }) {
      if (FOREIGN_FORMATS.includes(jsonSchema.format ?? '')) delete jsonSchema.format;
      if (zodSchema instanceof z.core.$ZodString) {
        const [pattern, ...more] = statablePatterns(zodSchema);
        Object.assign(jsonSchema, {
          pattern,
          allOf: more.length > 0 ? more.map((pattern) => ({ pattern })) : undefined,
        });
      }
      // Zod states no limit that follows a transform. Of those, this one is sure to hold for the text as it is sent.
      if (zodSchema instanceof z.core.$ZodPipe && jsonSchema.type === 'string' && !z.safeParse(zodSchema, '').success) {
        jsonSchema.minLength ??= 1;
      }
      const { shorthand, orOne, ...own } = jsonSchema;
      const other = shorthand ? { type: 'string' } : orOne && own.items;
      if (!other) return;
      for (const key of Object.keys(jsonSchema)) delete jsonSchema[key];
      Object.assign(jsonSchema, { description: own.description, anyOf: [own, other] });
    },
  });
  return described;
}

function json(schema: z.ZodType, example?: unknown): object {
  return { 'application/json': { schema: schemaOf(schema), example } };
}

function parametersOf({ method, path, query, versioned, creates, idempotent }: Route): object[] {
  const text = { type: 'string' };
  const { properties = {}, required = [] } = query ? schemaOf(query) : {};
  const headers = [
    method === 'POST' && (creates || idempotent) && 'Idempotency-Key',
    method === 'PUT' && versioned && 'If-None-Match',
    versioned && !['GET', 'POST'].includes(method) && 'If-Match',
  ];
  return [
    ...[...path.matchAll(/:(\w+)/g)].map(([, name]) => ({ name, in: 'path', required: true, schema: text })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema,
    })),
    ...headers.filter(Boolean).map((name) => ({ name, in: 'header', schema: text })),
  ];
}

function successesOf({ method, reply, streams, creates, versioned }: Route): object {
  if (streams) return { 200: { description: 'OK', content: Object.fromEntries(streams.map((type) => [type, {}])) } };
  if (!reply) return { 204: { description: 'Done' } };
  const given = { content: json(reply), headers: versioned && { ETag: { schema: { type: 'string' } } } };
  return {
    200: creates && method === 'POST' ? undefined : { description: 'OK', ...given },
    201: creates && { description: 'Created', ...given },
  };
}

function whoMayCall(route: Route): string {
  const isForAdmins = route.access === 'filtered' || (route.access === undefined && isUnderRealm(route));
  const callers = [
    'operators',
    route.method === 'GET' && 'read-only callers',
    isForAdmins && 'admins, for their own realms',
    route.access === 'emergency' && 'the gateway secret',
  ];
  return `Open to: ${callers.filter(Boolean).join('; ')}.`;
}

function operationOf(route: Route): object {
  const words = route.path.replaceAll(':', 'by/').split(/\W+/).filter(Boolean);
  return {
    operationId: route.method.toLowerCase() + words.map((word) => word[0]?.toUpperCase() + word.slice(1)).join(''),
    summary: route.summary,
    description: whoMayCall(route),
    tags: [route.path.replace('/realms/:realm/', '/').split('/')[1]],
    parameters: parametersOf(route),
    requestBody: route.body && {
      required: !route.body.safeParse({}).success,
      content: json(route.body, route.example),
    },
    responses: { ...successesOf(route), default: { $ref: '#/components/responses/Problem' } },
  };
}

export function describeApi(routes: Route[]): object {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Ballast management API', version: VERSION },
    servers: [{ url: API_PREFIX }],
    security: [{ bearer: [] }],
    paths,
    components: {
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } },
      responses: {
        Problem: { description: 'An RFC 9457 problem', content: { [PROBLEM_TYPE]: { schema: schemaOf(problem) } } },
      },
    },
  };
}
