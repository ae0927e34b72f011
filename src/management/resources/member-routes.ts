/** Gives or takes one of a resource's `members`, such as one of a group's roles, without the rest of the list. */
import { definitionOf } from '../../config/resources/all.js';
import { writeResource } from '../../realms/resources/write.js';
import { editResources } from '../../realms/setup/edit.js';
import { requireFewEnough } from '../../realms/users/memberships.js';
import { type Route, route } from '../route.js';
import { type Exposure, getToWrite, type RealmCall } from './exposure.js';

export function memberRoutes(exposure: Exposure): Route[] {
  const { definition } = exposure;
  const reference = definition.references?.find(({ at }) => at === definition.members);
  if (!reference) return [];
  const [{ at }, target] = [reference, definitionOf(reference.to)];
  const parameter = target.noun.replaceAll(' ', '_');
  const path = `${exposure.path}/${at}/:${parameter}` as const;

  function setMember(call: RealmCall, isWanted: boolean): Promise<void> {
    return editResources(call.realm, async (resources) => {
      const { name, settings } = await getToWrite(exposure, call, resources);
      const { name: member } = await resources.get(target, (call.params as Record<string, string>)[parameter]);
      const members: string[] = Reflect.get(settings, at);
      if (members.includes(member) === isWanted) return;
      const wanted = isWanted ? [...members, member] : members.filter((other) => other !== member);
      requireFewEnough(definition.noun, target, members, wanted);
      await writeResource(resources, definition, name, { by: 'api', settings: { [at]: wanted } });
    });
  }

  const list = `the ${definition.noun}'s ${at}`;
  return [
    route({
      method: 'PUT',
      path,
      summary: `Add one ${target.noun} to ${list}`,
      handle: (call) => setMember(call, true),
    }),
    route({
      method: 'DELETE',
      path,
      summary: `Take one ${target.noun} from ${list}`,
      handle: (call) => setMember(call, false),
    }),
  ];
}
