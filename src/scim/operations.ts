/** Reads the body of a PATCH (RFC 7644, section 3.5.2). */
import { isMap } from '../config/as-written.js';
import { BadRequest } from './errors.js';
import { type Filter, parseFilter } from './filter.js';
import { type Attribute, attributeNamed, chainIn, chainOf, type ResourceType } from './schemas.js';
import { partOf, requireObject } from './values.js';

const OPS = ['add', 'replace', 'remove'] as const;
const MAX_OPERATIONS = 5000;
const MAX_PATH_LENGTH = 1024;
/** As in `emails[type eq "work"].value`. */
const FILTERED_PATH = /^([^[\]]+)\[(.+)\](?:\.([^[\].]+))?$/s;

export interface Operation {
  op: (typeof OPS)[number];
  path: string;
  value: unknown;
}

/** What a path points at. */
export interface Target {
  /** The complex attributes that it lies in. */
  parents: Attribute[];
  attribute: Attribute;
  /** If the attribute has several values: which of them, and which part of each. */
  filter?: Filter | undefined;
  part?: Attribute | undefined;
}

/** An operation with no path is split into one for each key of its value. Entra writes whole paths as such keys. */
function readOperation(given: unknown): Operation[] {
  const [name, path, value] = ['op', 'path', 'value'].map((key) => partOf(given, key));
  const op = OPS.find((known) => typeof name === 'string' && known === name.toLowerCase());
  if (!op) throw new BadRequest('invalidSyntax', 'Each op must be add, replace or remove.');
  if (op !== 'remove' && value === undefined) throw new BadRequest('invalidValue', `An op of ${op} needs a value.`);
  if (path && typeof path === 'string') return [{ op, path, value }];
  if (path) throw new BadRequest('invalidPath', 'A path must be text.');
  if (op === 'remove') throw new BadRequest('noTarget', 'An op of remove needs a path.');
  if (!isMap(value)) throw new BadRequest('invalidValue', 'With no path, the value must be an object.');
  return Object.entries(value).map(([key, part]) => ({ op, path: key, value: part }));
}

function listIn(body: unknown): unknown[] {
  const given = partOf(requireObject(body), 'Operations');
  if (!Array.isArray(given)) throw new BadRequest('invalidSyntax', 'Operations must be a list.');
  return given;
}

/** Skips each malformed operation, where `readOperations` would refuse the whole request. */
export function readableOperations(body: unknown): Operation[] {
  return listIn(body)
    .slice(0, MAX_OPERATIONS)
    .flatMap((given) => {
      try {
        return readOperation(given);
      } catch {
        return [];
      }
    });
}

export function readOperations(body: unknown): Operation[] {
  const operations = listIn(body).flatMap(readOperation);
  if (operations.length > MAX_OPERATIONS) {
    throw new BadRequest('tooMany', `A request has at most ${MAX_OPERATIONS} operations.`);
  }
  return operations;
}

/** Gives `undefined` for an attribute that is not kept or is read-only. Directories send many, and Okta repeats the `id`. */
export function targetOf(type: ResourceType, path: string): Target | undefined {
  const [, name = path, filterText, partName] = (path.length <= MAX_PATH_LENGTH && FILTERED_PATH.exec(path)) || [];
  if (name.length > MAX_PATH_LENGTH || /[[\]]/.test(name))
    throw new BadRequest('invalidPath', 'A path cannot be read.');
  const chain = chainOf(type, name);
  if (!chain || chain.some(({ mutability }) => mutability)) return undefined;

  const [parents, last] = [chain.slice(0, -1), chain.at(-1) as Attribute];
  if (filterText === undefined) {
    const list = parents.find(({ multiValued }) => multiValued);
    return list ? { parents: parents.slice(0, -1), attribute: list, part: last } : { parents, attribute: last };
  }
  if (!last.multiValued) throw new BadRequest('invalidPath', `${last.name} has one value, so it takes no filter.`);
  const filter = parseFilter(filterText, (inner) => chainIn(last.subAttributes, inner));
  const part = partName === undefined ? undefined : attributeNamed(last.subAttributes, partName);
  return partName !== undefined && !part ? undefined : { parents, attribute: last, filter, part };
}
