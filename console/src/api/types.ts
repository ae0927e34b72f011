/** The API's replies, as the schemas of its routes give them. Only types are imported, so none of it is bundled. */
import type { z } from 'zod';
import type { clientView, issuedView as issuedClientView } from '../../../src/management/client-routes.js';
import type { consumerView, issuedView as issuedConsumerView } from '../../../src/management/consumer-routes.js';
import type { activityReply, eventReply } from '../../../src/management/event-replies.js';
import type { groupView } from '../../../src/management/group-routes.js';
import type { jobView } from '../../../src/management/job-routes.js';
import type { keyView } from '../../../src/management/key-routes.js';
import type { callerView, realmView } from '../../../src/management/realm-routes.js';
import type { roleView } from '../../../src/management/role-routes.js';
import type { serverView } from '../../../src/management/server-routes.js';
import type { conflictView } from '../../../src/management/site-routes.js';
import type { trialView } from '../../../src/management/trial-routes.js';
import type { errorView } from '../../../src/overview/views.js';
import type { factorView, federatedIdentityView, sessionView, userView } from '../../../src/realms/users/user-views.js';

export type { List } from '../../../src/management/input.js';
export type { Alert, Overview } from '../../../src/overview/views.js';

export type Activity = z.output<typeof activityReply>;
export type AuditEvent = z.output<typeof eventReply>;
export type Client = z.output<typeof clientView>;
export type Conflict = z.output<typeof conflictView>;
export type Consumer = z.output<typeof consumerView>;
export type ErrorGroup = z.output<typeof errorView>;
export type Factor = z.output<typeof factorView>;
export type Group = z.output<typeof groupView>;
export type IssuedClient = z.output<typeof issuedClientView>;
export type IssuedConsumer = z.output<typeof issuedConsumerView>;
export type Job = z.output<typeof jobView>;
export type Me = z.output<typeof callerView>;
export type FederatedIdentity = z.output<typeof federatedIdentityView>;
export type Realm = z.output<typeof realmView>;
export type Role = z.output<typeof roleView>;
export type Server = z.output<typeof serverView>;
export type SigningKey = z.output<typeof keyView>;
export type Trial = z.output<typeof trialView>;
export type User = z.output<typeof userView>;
export type UserSession = z.output<typeof sessionView>;
