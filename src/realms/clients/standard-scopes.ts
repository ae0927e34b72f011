/** The scopes that every realm has without declaring them. */

import type { ClientScope, Mapper } from '../../config/claims.js';

export const OFFLINE_ACCESS = 'offline_access';

/** The scope that holds an imported client's own mappers. No request can name it, since it has a space. */
export const OWN_MAPPERS = 'own mappers';

export function clientScope(name: string, details: Partial<ClientScope> = {}): ClientScope {
  return { name, always: false, listed: true, roles: [], claims: [], audience: [], ...details };
}

/** The parts of the `address` claim, each with the attribute that Keycloak keeps it in. */
export const ADDRESS_PARTS = {
  formatted: 'formatted',
  street_address: 'street',
  locality: 'locality',
  region: 'region',
  postal_code: 'postal_code',
  country: 'country',
};

const ADDRESS = Object.entries(ADDRESS_PARTS).map(([part, attribute]) => ({ name: `address.${part}`, attribute }));

const PHONE: Mapper[] = [
  { name: 'phone_number', attribute: 'phoneNumber', inherit: 'fallback' },
  { name: 'phone_number_verified', attribute: 'phoneNumberVerified', inherit: 'fallback', type: 'boolean' },
];

/** What Keycloak gives a new client, but for `offline_access`: anyone can add that to a request, so a client must list it. */
export const STANDARD_SCOPES: readonly ClientScope[] = [
  clientScope('profile', { always: true, claims: ['profile'] }),
  clientScope('email', { always: true, claims: ['email'] }),
  clientScope('roles', { always: true, listed: false, claims: ['realmRoles', 'clientRoles'] }),
  clientScope('address', { mappers: ADDRESS }),
  clientScope('phone', { mappers: PHONE }),
];
