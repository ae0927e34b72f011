/** Applies operations to a copy of a resource. */
import { isMap } from '../config/as-written.js';
import { BadRequest } from './errors.js';
import { type Filter, matches, termsIn } from './filter.js';
import { type Operation, type Target, targetOf } from './operations.js';
import { type Attribute, attributeNamed, type ResourceType } from './schemas.js';
import { type Complex, listOf, readItem, readValue } from './values.js';

/** Limits the work of a request, since each term is compared with every value of its attribute. */
const MAX_TERMS = 200;

function partIn(holder: Complex, { name }: Attribute): Complex {
  holder[name] ??= {};
  return holder[name] as Complex;
}

/** The parts of a complex value that are not named stay as they are. */
function assign(holder: Complex, attribute: Attribute, value: unknown): void {
  if (attribute.type !== 'complex' || !isMap(value)) {
    holder[attribute.name] = readItem(attribute, value);
    return;
  }
  for (const [name, given] of Object.entries(value)) {
    const part = attributeNamed(attribute.subAttributes, name);
    if (part) assign(partIn(holder, attribute), part, given);
  }
}

/** The RFC would refuse a filter that finds nothing. Entra adds a user's first work phone number in this way. */
function itemFor(filter: Filter | undefined): Complex {
  if (!filter) return {};
  if (filter.op === 'and') return Object.assign({}, ...filter.filters.map(itemFor));
  if (filter.op !== 'eq') throw new BadRequest('noTarget', "No value matches a path's filter.");
  const part = filter.chain[0] as Attribute;
  return { [part.name]: readItem(part, filter.value) };
}

/**
 * A directory that made a user with an untyped primary address later changes it as the `work` one. Added beside it,
 * the new address would never reach the account.
 */
function newOrUntyped(items: Complex[], wanted: Complex): Complex {
  const isWork = String(wanted.type).toLowerCase() === 'work' && wanted.primary !== false;
  const untyped = isWork ? items.find(({ primary, type }) => primary && type === undefined) : undefined;
  return untyped ? Object.assign(untyped, wanted) : wanted;
}

function withOnePrimary(items: Complex[], changed: Complex[]): Complex[] {
  const primary = changed.findLast((item) => item.primary === true);
  return items.map((item) => (primary && item !== primary && item.primary ? { ...item, primary: false } : item));
}

function wholeListAfter(items: Complex[], attribute: Attribute, { op, value }: Operation): Complex[] {
  const given = listOf(readValue(attribute, value)) as Complex[];
  if (op === 'replace' || (op === 'remove' && (value ?? undefined) === undefined)) return given;
  const isGiven = (item: Complex): boolean =>
    given.some((other) => other.value === item.value && (other.type ?? item.type) === item.type);
  const others = items.filter((item) => !isGiven(item));
  return op === 'remove' ? others : withOnePrimary([...others, ...given], given);
}

function listAfter(items: Complex[], { attribute, filter, part }: Target, operation: Operation): Complex[] {
  if (!filter && !part) return wholeListAfter(items, attribute, operation);
  const value = operation.op === 'remove' ? undefined : readItem(part ?? attribute, operation.value);
  const found = items.filter((item) => !filter || matches(item, filter));
  // Entra removes a number by its `value`, which would leave a bare type.
  if (value === undefined && (!part || part.name === 'value')) return items.filter((item) => !found.includes(item));
  const changed = found.length === 0 && value !== undefined ? [newOrUntyped(items, itemFor(filter))] : found;
  const added = changed.filter((item) => !items.includes(item));
  for (const item of changed) Object.assign(item, part ? { [part.name]: value } : value);
  return withOnePrimary([...items, ...added], changed);
}

/** The result may hold empty values, which `readResource` drops. */
export function patched(type: ResourceType, before: Complex, operations: Operation[]): Complex {
  const resource = structuredClone(before);
  let terms = 0;
  for (const operation of operations) {
    const target = targetOf(type, operation.path);
    if (!target) continue;
    const { parents, attribute, filter } = target;
    if (filter) terms += termsIn(filter).length;
    if (terms > MAX_TERMS) throw new BadRequest('tooMany', `A request's filters have at most ${MAX_TERMS} terms.`);
    const holder = parents.reduce(partIn, resource);
    if (attribute.multiValued) {
      const items = listAfter(listOf(holder[attribute.name]) as Complex[], target, operation);
      holder[attribute.name] = readValue(attribute, items);
    } else {
      assign(holder, attribute, operation.op === 'remove' ? undefined : operation.value);
    }
  }
  const lost = type.attributes.find(({ name, required }) => required && resource[name] === undefined);
  if (lost) throw new BadRequest('mutability', `${lost.name} is required, so it cannot be removed.`);
  return resource;
}
