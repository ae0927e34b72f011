import type { Difference } from '../differences.js';

export const SAML: Difference[] = [];
