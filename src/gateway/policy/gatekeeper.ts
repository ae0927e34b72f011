import type { ValidateFunction } from 'ajv';
import { visit } from 'jsonc-parser';
import { compileBodySchema } from '../../config/body-schema.js';
import { MAX_BUFFERED_BODY, type Route } from '../../config/route.js';
import type { Exchange, Step } from '../request/exchange.js';
import { mediaTypeOf, readBody, tooLarge } from '../request/read-body.js';
import { Refusal } from '../request/refusal.js';

const DEFAULT_JSON_LIMIT = 1024 * 1024;
const MAX_DEPTH = 100;
const MAX_MESSAGE_LENGTH = 300;

const validators = new WeakMap<object, ValidateFunction>();

export function checkMethod(listed: string[]): Step {
  const methods = listed.includes('GET') ? [...new Set([...listed, 'HEAD'])] : listed;
  return ({ method }) => {
    if (!methods.includes(method)) throw new Refusal('method_not_allowed', { headers: { allow: methods.join(', ') } });
  };
}

function invalidBody(text: string): Refusal {
  return new Refusal('invalid_body', { text: text.slice(0, MAX_MESSAGE_LENGTH) });
}

/** Parsers differ on which of two equal keys counts, so the service might act on one that was never checked. */
function refuseAmbiguous(text: string): void {
  const open: Set<string>[] = [];
  const enter = (): void => {
    if (open.push(new Set()) > MAX_DEPTH) throw invalidBody(`The body is nested deeper than ${MAX_DEPTH} levels.`);
  };
  const leave = (): void => void open.pop();
  visit(text, {
    onObjectBegin: enter,
    onArrayBegin: enter,
    onObjectEnd: leave,
    onArrayEnd: leave,
    onObjectProperty(key) {
      const keys = open.at(-1) as Set<string>;
      if (keys.has(key)) throw invalidBody('The body has the same key twice.');
      keys.add(key);
    },
  });
}

async function checkJson(exchange: Exchange, validate: ValidateFunction, limit: number): Promise<void> {
  const { 'content-encoding': encoding, 'content-type': type = '' } = exchange.request.headers;
  const isUtf8 = !/charset/i.test(type.replace(/;\s*charset="?utf-8"?\s*(?=;|$)/i, ''));
  if (!/^application\/(.+\+)?json$/.test(mediaTypeOf(exchange)) || encoding !== undefined || !isUtf8) {
    throw new Refusal('unsupported_type', { text: 'The body must be JSON in UTF-8, uncompressed.' });
  }
  const bytes = await readBody(exchange, limit);
  let [text, value]: [string, unknown] = ['', undefined];
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    value = JSON.parse(text);
  } catch {
    throw invalidBody('The body is not valid JSON.');
  }
  refuseAmbiguous(text);
  if (validate(value)) return;
  const { instancePath, message, params } = validate.errors?.[0] ?? {};
  throw invalidBody(
    `The body${instancePath ? ` at ${instancePath}` : ''} ${message}${params?.additionalProperty ? `: ${params.additionalProperty}` : ''}.`,
  );
}

function checkSize(exchange: Exchange, limit: number): Promise<void> | undefined {
  const stated = exchange.body?.bytes.length ?? exchange.request.headers['content-length'];
  if (Number(stated) > limit) throw tooLarge(limit);
  if (stated !== undefined || !exchange.hasBody) return undefined;
  // The service must see nothing of a body that turns out too large, so one of unknown length is read first.
  if (limit > MAX_BUFFERED_BODY) throw new Refusal('length_required');
  return readBody(exchange, limit).then(() => {});
}

/** Checks a body's type, size and content, as far as the route asks. */
export function checkBody({ contentTypes, maxBody, schema }: Route): Step | undefined {
  if (!contentTypes && maxBody === undefined && !schema) return undefined;
  const validate = schema && (validators.get(schema) ?? compileBodySchema(schema));
  if (schema && validate) validators.set(schema, validate);
  return (exchange) => {
    // Under forward-auth, the gateway sees neither the body nor its length.
    if (exchange.asker && !exchange.isRead && (validate || maxBody !== undefined)) throw new Refusal('needs_proxy');
    const type = mediaTypeOf(exchange);
    const isTyped = exchange.hasBody || (exchange.asker && !exchange.isRead);
    if (contentTypes && isTyped && !contentTypes.includes(type) && !contentTypes.includes(type.replace(/\/.+/, '/*'))) {
      throw new Refusal('unsupported_type', { text: `The body must be one of: ${contentTypes.join(', ')}.` });
    }
    if (validate && (exchange.hasBody || ['POST', 'PUT', 'PATCH'].includes(exchange.method))) {
      return checkJson(exchange, validate, maxBody ?? DEFAULT_JSON_LIMIT);
    }
    return maxBody === undefined ? undefined : checkSize(exchange, maxBody);
  };
}
