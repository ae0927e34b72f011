/** Where Ballast answers otherwise than Keycloak on purpose. docs/keycloak-compatibility.md prints this table. */
import { ADMIN } from './differences/admin.js';
import { CLAIMS } from './differences/claims.js';
import { PROTOCOL } from './differences/protocol.js';
import { SAML } from './differences/saml.js';

/** In the order of the table. */
const TOPICS = ['Discovery', 'Tokens', 'Userinfo', 'Introspection', 'Errors', 'Logout', 'SAML', 'Admin API'] as const;

export type Topic = (typeof TOPICS)[number];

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

export const DIFFERENCES: Difference[] = [...PROTOCOL, ...CLAIMS, ...SAML, ...ADMIN];

const HEADING = '| Topic | What | Keycloak | Ballast | Why |\n| --- | --- | --- | --- | --- |\n';

/** Gives the page with today's rows under the table's heading. */
export function withDifferences(page: string): string {
  const [before, after] = page.split(HEADING);
  if (after === undefined) throw new Error('the page has no table of differences');
  const rows = TOPICS.flatMap((name) => DIFFERENCES.filter(({ topic }) => topic === name)).map(
    ({ topic, subject, keycloak, ballast, reason }) =>
      `| ${[topic, subject, keycloak, ballast, reason].join(' | ')} |\n`,
  );
  return before + HEADING + rows.join('') + after.replace(/^(\|.*\n)*/, '');
}
