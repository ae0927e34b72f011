import { isDeepStrictEqual } from 'node:util';
import type { OriginalMapper } from '../../config/resources/original.js';
import { type MapperRepresentation, showMapper } from '../../keycloak/show/mapper.js';
import type { Route } from '../../management/route.js';
import { KeycloakError } from '../errors.js';
import { adminRoute, Created } from '../route.js';
import { asJson, type MapperBody, mapperBody, mappersBody } from './bodies.js';
import { reading, writing } from './finding.js';
import { HOLDERS, type Holder } from './holders.js';
import { mapperFrom, requireDistinct } from './mapper-lists.js';

/** Each of these switches follows an older one if it is left out. */
const FOLLOWING = { 'userinfo.token.claim': 'id.token.claim', 'introspection.token.claim': 'access.token.claim' };

/** These calls show the switches that are in force, where a client's representation has those that were written. */
function showModel(mapper: OriginalMapper): MapperRepresentation {
  const implied = Object.entries(FOLLOWING).map(([later, earlier]) => [later, mapper.config[earlier]]);
  return showMapper({ ...mapper, config: { ...Object.fromEntries(implied), ...mapper.config } });
}

function mapperAt({ mappers }: Holder, id: string): OriginalMapper {
  const mapper = mappers.find((known) => known.id === id);
  if (mapper) return mapper;
  throw new KeycloakError(404, 'unknown_mapper', 'There is no such mapper.', { error: 'Model not found' });
}

async function addMappers(holder: Holder, bodies: MapperBody[]): Promise<OriginalMapper[]> {
  const added = bodies.map((body) => mapperFrom(body, { protocol: holder.protocol }));
  await holder.setMappers(requireDistinct([...holder.mappers, ...added]));
  return added;
}

export const mapperRoutes: Route[] = HOLDERS.flatMap(([owner, find]) => {
  const path = `${owner}/protocol-mappers` as const;
  return [
    adminRoute({
      method: 'GET',
      path: `${path}/models`,
      handle: (call) => reading(call, async (editing) => (await find(editing, call.params.id)).mappers.map(showModel)),
    }),
    adminRoute({
      method: 'GET',
      path: `${path}/protocol/:protocol`,
      handle: (call) =>
        reading(call, async (editing) => {
          const { mappers } = await find(editing, call.params.id);
          return mappers.filter(({ protocol }) => protocol === call.params.protocol).map(showModel);
        }),
    }),
    adminRoute({
      method: 'POST',
      path: `${path}/models`,
      body: mapperBody,
      handle: (call) =>
        writing(call, async (editing) => {
          const [added] = await addMappers(await find(editing, call.params.id), [call.body]);
          return new Created((added as OriginalMapper).id);
        }),
    }),
    adminRoute({
      method: 'POST',
      path: `${path}/add-models`,
      body: mappersBody,
      handle: (call) =>
        writing(call, async (editing) => {
          await addMappers(await find(editing, call.params.id), call.body);
        }),
    }),
    adminRoute({
      method: 'GET',
      path: `${path}/models/:mapperId`,
      handle: (call) =>
        reading(call, async (editing) =>
          showModel(mapperAt(await find(editing, call.params.id), call.params.mapperId)),
        ),
    }),
    adminRoute({
      method: 'PUT',
      path: `${path}/models/:mapperId`,
      body: mapperBody,
      handle: (call) =>
        writing(call, async (editing) => {
          const holder = await find(editing, call.params.id);
          const before = mapperAt(holder, call.params.mapperId);
          const after = mapperFrom(call.body, before);
          if (isDeepStrictEqual(asJson(showModel(after)), asJson(showModel(before)))) return;
          await holder.setMappers(
            requireDistinct(holder.mappers.map((mapper) => (mapper === before ? after : mapper))),
          );
        }),
    }),
    adminRoute({
      method: 'DELETE',
      path: `${path}/models/:mapperId`,
      handle: (call) =>
        writing(call, async (editing) => {
          const holder = await find(editing, call.params.id);
          const gone = mapperAt(holder, call.params.mapperId);
          await holder.setMappers(holder.mappers.filter((mapper) => mapper !== gone));
        }),
    }),
  ];
});
