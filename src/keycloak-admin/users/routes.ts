import type { Route } from '../../management/route.js';
import { accountRoutes } from './accounts.js';
import { credentialRoutes } from './credentials.js';
import { identityRoutes } from './federated-identities.js';
import { lockoutRoutes } from './lockouts.js';
import { mailRoutes } from './mails.js';
import { membershipRoutes } from './memberships.js';
import { profileRoutes } from './profile.js';
import { sessionRoutes } from './sessions.js';

export const userRoutes: Route[] = [
  ...accountRoutes,
  ...credentialRoutes,
  ...mailRoutes,
  ...identityRoutes,
  ...sessionRoutes,
  ...membershipRoutes,
  ...lockoutRoutes,
  ...profileRoutes,
];
