import { inject } from 'vitest';
import { Keycloak } from '../support/keycloak.js';

/** The Keycloak that these tests share. Each file keeps to realms of its own. */
export const keycloak = new Keycloak(inject('keycloakUrl'));
