/** Turns the mappers that a caller sends into those that a client or a scope keeps. */
import { randomUUID } from 'node:crypto';
import { MAX_MAPPERS } from '../../config/claims.js';
import type { OriginalMapper } from '../../config/resources/original.js';
import { badInput } from '../../management/input.js';
import { KeycloakError } from '../errors.js';
import { type MapperBody, withAttributes } from './bodies.js';

/** @param usual What the body may leave out. As in Keycloak, a mapper that exists keeps its id and its name. */
export function mapperFrom(body: MapperBody, usual: Partial<OriginalMapper> & { protocol: string }): OriginalMapper {
  const [name, protocolMapper] = [usual.name ?? body.name, body.protocolMapper ?? usual.protocolMapper];
  if (name === undefined) throw badInput([{ path: ['name'], message: 'a mapper needs one' }]);
  if (protocolMapper === undefined) throw badInput([{ path: ['protocolMapper'], message: 'a mapper needs one' }]);
  const [protocol, config] = [body.protocol || usual.protocol, withAttributes({}, body.config)];
  return { id: usual.id ?? body.id ?? randomUUID(), name, protocol, protocolMapper, config };
}

export function requireDistinct(mappers: OriginalMapper[]): OriginalMapper[] {
  if (mappers.length > MAX_MAPPERS) throw badInput([{ path: [], message: `At most ${MAX_MAPPERS} mappers fit.` }]);
  const names = new Set(mappers.map(({ protocol, name }) => `${protocol} ${name}`));
  if (names.size === mappers.length && new Set(mappers.map(({ id }) => id)).size === mappers.length) return mappers;
  const errorMessage = 'Protocol mapper exists with same name';
  throw new KeycloakError(409, 'name_taken', 'Two mappers would have the same name or id.', { errorMessage });
}

/** As in Keycloak, the list replaces the one before, and a mapper whose name stays keeps its id. */
export function replacedMappers(before: OriginalMapper[], sent: MapperBody[], protocol: string): OriginalMapper[] {
  const mappers = sent.map((body) => {
    const old = before.find((known) => known.name === body.name && known.protocol === (body.protocol || protocol));
    return mapperFrom(body, old ?? { protocol });
  });
  return requireDistinct(mappers);
}
