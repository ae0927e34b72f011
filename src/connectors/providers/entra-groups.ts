/** Asks Microsoft Graph for the groups that did not fit in an ID token, which holds 200. */
import { z } from 'zod';
import type { ProviderOfType } from '../../config/identity-provider.js';
import { CallFault } from '../../outbound/call-fault.js';
import type { Web } from '../../outbound/web.js';
import { parseJsonObject } from '../connector.js';
import type { Said } from './claims.js';

const GRAPH = 'https://graph.microsoft.com';
const memberObjects = z.object({ value: z.array(z.string()) });
const overage = z.union([
  z.object({ _claim_names: z.object({ groups: z.string() }) }),
  z.object({ hasgroups: z.literal(true) }),
]);

/**
 * Whether all rules on `groups` name ids. Graph gives only ids, so rules that expect names would silently stop
 * matching.
 */
function readsGroupIds({ rules }: ProviderOfType<'entra'>): boolean {
  const onGroups = rules.filter(({ claim }) => claim === 'groups');
  return (
    onGroups.length > 0 &&
    onGroups.every(({ equals, matches }) => !matches && (!equals || z.guid().safeParse(equals).success))
  );
}

/**
 * If Graph does not answer, the claims stay as they are, and the overage is reported later. The URL that the token
 * names is not used, since it may be that of the retired Azure AD Graph.
 */
export async function withAllGroups(
  web: Web,
  settings: ProviderOfType<'entra'>,
  claims: Said,
  accessToken: string,
): Promise<Said> {
  // A token from a national cloud must not be sent to the public cloud's Graph.
  const graph = settings.graphUrl ?? (settings.authority === undefined ? GRAPH : undefined);
  if (graph === undefined || !overage.safeParse(claims).success || !readsGroupIds(settings)) return claims;
  try {
    const { status, text } = await web.ask(`${graph.replace(/\/$/, '')}/v1.0/me/getMemberObjects`, {
      method: 'POST',
      headers: { authorization: `Bearer ${accessToken}`, 'content-type': 'application/json' },
      body: JSON.stringify({ securityEnabledOnly: false }),
    });
    const groups = status === 200 ? memberObjects.safeParse(parseJsonObject(text)).data?.value : undefined;
    return groups ? { ...claims, groups, _claim_names: undefined, hasgroups: undefined } : claims;
  } catch (error) {
    if (error instanceof CallFault) return claims;
    throw error;
  }
}
