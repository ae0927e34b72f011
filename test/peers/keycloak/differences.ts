/** Where Ballast answers otherwise than Keycloak on purpose. docs/keycloak-compatibility.md prints this table. */
import { CLAIMS } from './differences/claims.js';
import { PROTOCOL } from './differences/protocol.js';
import { SAML } from './differences/saml.js';

export type Topic = 'Discovery' | 'Errors' | 'Introspection' | 'Logout' | 'Tokens' | 'Userinfo' | 'SAML';

/** One value that the two servers gave differently. `undefined` stands for one that is missing. */
export interface Mismatch {
  path: string;
  keycloak: unknown;
  ballast: unknown;
}

export interface Difference {
  topic: Topic;
  /** The four cells of its row in the docs, in Markdown. */
  subject: string;
  keycloak: string;
  ballast: string;
  reason: string;
  /** As narrow as the cells are: it checks both values, so that it hides no other mismatch. */
  explains(mismatch: Mismatch): boolean;
}

export const DIFFERENCES: Difference[] = [...PROTOCOL, ...CLAIMS, ...SAML];
