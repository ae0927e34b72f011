import type { AnyDefinition } from '../../config/resources/definition.js';
import { combine } from '../../realms/kinds/layers.js';
import type { Edits, Resource } from '../../realms/resources/open-resource.js';
import type { Changes } from './routes.js';

/** Makes `enabled` a switch of its own, outside the layers. So disabling outlasts every declaration. */
export function withSwitch<Settings extends { enabled?: boolean | undefined }>(
  definition: AnyDefinition,
  { layers }: Resource<Settings>,
  { enabled, ...edits }: Edits<Settings>,
): Changes<Settings> {
  const suspended = enabled === undefined ? undefined : enabled === false;
  const isStatedOff = combine(definition, [layers.imported, layers.declared, layers.edited]).enabled === false;
  const settings = (suspended === false && isStatedOff ? { ...edits, enabled: true } : edits) as Edits<Settings>;
  return { suspended, settings: Object.keys(settings).length > 0 ? settings : undefined };
}
