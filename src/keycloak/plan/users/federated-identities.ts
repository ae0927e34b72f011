/** Users' links to identity providers. */
import type { Given } from '../../../realms/kinds/users.js';
import { MAX_SUBJECT_LENGTH } from '../../../realms/users/federated-identities.js';
import type { Notices } from '../../notices.js';
import type { ExportedUser } from '../../read/export-schema.js';
import { oneLine } from '../../read/export-values.js';
import type { PlannedProvider } from '../sources/providers.js';
import type { PlannedFields } from './planned-fields.js';

export interface PlannedIdentity {
  alias: string;
  subject: string;
  username: string | undefined;
  /** What the user has that the provider's rules decide. */
  given: Given;
}

export function planFederatedIdentities(
  notices: Notices,
  providers: ReadonlyMap<string, PlannedProvider>,
  user: ExportedUser,
  fields: PlannedFields,
): PlannedIdentity[] {
  return user.federatedIdentities.flatMap(({ identityProvider: alias = '', userId: subject = '', userName }) => {
    const decides = providers.get(alias)?.decides;
    if (!decides || subject === '' || subject.length > MAX_SUBJECT_LENGTH) {
      notices.add('link_left_out', fields.username, `${alias}: ${decides ? 'no valid id' : 'not in the export'}`);
      return [];
    }
    const given = {
      roles: fields.roles.filter((role) => decides.roles.includes(role)),
      groups: fields.groups.filter((group) => decides.groups.includes(group)),
      attributes: Object.keys(fields.attributes ?? {}).filter((name) => decides.attributes.includes(name)),
    };
    return { alias, subject, username: oneLine(userName), given };
  });
}
