/**
 * Clients as the file would declare them. If the file cannot express one of a client's restrictions, that client is
 * exported as disabled.
 */

import { isDeepStrictEqual } from 'node:util';
import { clientSettings } from '../../config/realm.js';
import { samlClientSchema } from '../../config/saml.js';
import { hasKeys } from '../../config/token-service.js';
import { name as nameSchema } from '../../config/values.js';
import type { Client } from '../clients/clients.js';
import { userKind } from '../kinds/users.js';
import type { Exporting } from './exporting.js';

const clientKeys = clientSettings.shape;
const LISTS = ['redirectUris', 'postLogoutRedirectUris', 'webOrigins', 'audience'] as const;

export function isName(text: string): boolean {
  return nameSchema.safeParse(text).data === text;
}

function reasonToDisable(exporting: Exporting, client: Client): string | undefined {
  if (client.confidential && client.secretDigest === undefined && !hasKeys(client))
    return 'it has no secret that works';
  if (client.allowedRoles?.every((role) => !exporting.roles.has(role))) return 'none of its allowedRoles exists';
  return undefined;
}

/** An import keeps a SAML client that lacks what the file requires of one. */
function samlFaultOf({ saml, redirectUris }: Client): string | undefined {
  if (!saml) return undefined;
  const issue = samlClientSchema.safeParse(saml).error?.issues[0];
  if (issue) return `${issue.path.join('.')} ${issue.message}`;
  return (saml.metadata ?? saml.metadataUrl ?? saml.acsUrls?.[0] ?? redirectUris[0]) ? undefined : 'it has no address';
}

export async function exportClient(exporting: Exporting, original: Client): Promise<Client> {
  const { realm, roles, note } = exporting;
  const known = (ids: string[] = []): string[] => [...new Set(ids)].filter((id) => roles.has(id));
  const account = original.serviceAccountId ? await realm.store.get(userKind, original.serviceAccountId) : undefined;
  const held = account
    ? [...realm.roleGraph.rolesOf(account), ...realm.roleGraph.ofGroups(realm.roleGraph.groupsOf(account))]
    : [];
  const allowedRoles = known(original.allowedRoles);
  const client = {
    ...original,
    roleScope: original.roleScope && known(original.roleScope),
    // The file's grants may have gone over those that were imported with it.
    exchange: original.grants.includes('token_exchange') ? original.exchange : undefined,
    grants: original.grants.filter(
      (grant) => grant !== 'client_credentials' || (account?.enabled && original.confidential),
    ),
    serviceAccountRoles: known([...original.serviceAccountRoles, ...held]),
    allowedRoles: allowedRoles.length > 0 ? allowedRoles : undefined,
  };
  const subject = `Client ${client.id}`;
  if (client.grants.length < original.grants.length)
    note(`${subject} lacks client_credentials: its service account is disabled.`);
  for (const key of LISTS) {
    const fits = (item: string): boolean => isDeepStrictEqual(clientKeys[key].safeParse([item]).data, [item]);
    const unfit = client[key]?.filter((item) => !fits(item)) ?? [];
    if (unfit.length === 0) continue;
    client[key] = (client[key] as string[]).filter(fits);
    note(`${subject} lacks these ${key}, which the file does not accept: ${unfit.join(', ')}`);
  }
  const samlFault = samlFaultOf(client);
  if (samlFault) {
    note(`${subject} is disabled here, without its saml: ${samlFault}.`);
    return { ...client, saml: undefined, enabled: false };
  }
  const reason = reasonToDisable(exporting, original);
  if (reason) note(`${subject} is disabled here: ${reason}.`);
  return { ...client, enabled: client.enabled && !reason };
}
