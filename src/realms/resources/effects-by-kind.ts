/** Lists the kinds that have `Effects`. */

import { clientResource } from '../../config/resources/client.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { CLIENT_EFFECTS } from './client-effects.js';
import type { Effects } from './effects.js';

const BY_KIND: Record<string, Effects<object>> = { [clientResource.kind]: CLIENT_EFFECTS };

export function effectsOf({ kind }: AnyDefinition): Effects<object> {
  return BY_KIND[kind] ?? {};
}
