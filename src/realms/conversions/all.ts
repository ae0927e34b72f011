import type { MasterKey } from '../../crypto/master-key.js';
import type { Conversions } from '../../store/conversion.js';
import { toFormat3 } from './format-3/conversion.js';

/** What the migrations do to realms' records. Whatever opens or restores a database hands these to the store. */
export function conversionsWith(masterKey: MasterKey): Conversions {
  return { 3: toFormat3(masterKey) };
}
