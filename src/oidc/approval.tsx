/** The page on which a signed-in user allows or denies an app's access. Consent and the device grant both use it. */
import type { FastifyReply } from 'fastify';
import type { ClientScope } from '../config/claims.js';
import { MINUTE } from '../config/values.js';
import { Sealer } from '../crypto/sealer.js';
import { formOf } from '../http/form.js';
import { isEnough } from '../login/browser-login.js';
import { Links, PostButton } from '../login/controls.js';
import { browserSession } from '../login/cookies.js';
import { flowUrl, newFlow, type Purpose, switchUserUrl } from '../login/flow.js';
import { type RequestContext, requireOwnForm } from '../login/request-context.js';
import { scopeTexts } from '../login/scope-texts.js';
import { show } from '../login/show.js';
import type { Client } from '../realms/clients/clients.js';
import type { Realm } from '../realms/realm.js';
import { rolesAtStake } from '../realms/sessions/consents.js';
import { grantedScopes } from '../realms/sessions/granted-scopes.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import { effectiveRoles } from '../realms/users/account.js';

/** How long the user has to decide. Until then, the login that led to the page still meets the request's `max_age`. */
const DECIDE_WITHIN = 10 * MINUTE;

/**
 * Sealed into the page's form. It proves that the login met the request's demands, records what the user was shown, and
 * protects against forged posts.
 */
interface Ticket {
  sessionId: string;
  signedInAt: number;
  scopes: string[];
  roles: string[];
  expiresAt: number;
}

export interface Question {
  /** Where the answer is posted, under the issuer. */
  path: string;
  purpose: Purpose;
  client: Client;
  scopes: ClientScope[];
  /** Whether the user has allowed the client before, and a denial would withdraw that. */
  isAllowedBefore?: boolean;
  /** What the device shows, if a device asks. */
  userCode?: string;
}

export interface Decision {
  signedIn: SignedIn;
  isAllowed: boolean;
  /** The scopes and roles that the page showed. */
  scopes: string[];
  roles: string[];
}

function ticketSealer(realm: Realm): Sealer<Ticket> {
  return new Sealer(realm.masterKey, 'approval of scopes and roles');
}

function sealingContext(realm: Realm, returnTo: Purpose['returnTo']): string {
  return JSON.stringify([realm.name, returnTo]);
}

/** All that the client would get, including the scopes that it need not ask for. */
export function scopesAtStake(realm: Realm, client: Client, { user }: SignedIn, requested: string[]): ClientScope[] {
  return grantedScopes(realm, client, requested, effectiveRoles(realm, user));
}

export function askForApproval(
  context: RequestContext,
  { user, session, assurance }: SignedIn,
  question: Question,
): FastifyReply {
  const { realm } = context;
  const { path, purpose, client, scopes, isAllowedBefore, userCode } = question;
  const { returnTo, actionStatus } = purpose;
  const roles = client.consent ? rolesAtStake(realm, client, user, scopes) : undefined;
  const action = flowUrl(realm, path, newFlow(context, { returnTo, actionStatus }));
  const ticket = ticketSealer(realm).seal(sealingContext(realm, returnTo), {
    sessionId: session.id,
    signedInAt: assurance.at,
    scopes: scopes.map(({ name }) => name),
    roles: roles ?? [],
    expiresAt: realm.store.now + DECIDE_WITHIN,
  });
  const values = { app: client.name ?? client.id, username: user.username };
  const title = userCode ? 'device.approveTitle' : 'consent.title';
  return show(context, { title, intro: 'consent.text', values, reopensAtForm: true }, (translator) => (
    <>
      <ul class="rows">
        {scopeTexts(translator, client, scopes, roles).map((text) => (
          <li>{text}</li>
        ))}
      </ul>
      {userCode && (
        <p>
          {translator.say('device.warning')} <code class="key">{userCode}</code>
        </p>
      )}
      {client.consent && <p class="hint">{translator.say(isAllowedBefore ? 'consent.withdraws' : 'consent.hint')}</p>}
      <PostButton action={action} fields={{ ticket, decision: 'allow' }}>
        {translator.say('consent.allow')}
      </PostButton>
      <PostButton action={action} fields={{ ticket, decision: 'deny' }} look="quiet">
        {translator.say('consent.deny')}
      </PostButton>
      <Links to={[[switchUserUrl(context, purpose), translator.say('factor.otherUser')]]} />
    </>
  ));
}

/** Gives nothing if the user must be asked again: the page is old, or the browser's login has changed since. */
export async function readDecision(context: RequestContext, { returnTo }: Purpose): Promise<Decision | undefined> {
  const { realm, request } = context;
  if (request.method !== 'POST') return undefined;
  requireOwnForm(context);
  const form = formOf(request);
  const ticket = ticketSealer(realm).open(sealingContext(realm, returnTo), form.get('ticket') ?? '');
  if (!ticket || ticket.expiresAt <= realm.store.now) return undefined;
  const signedIn = await browserSession(context);
  const isSameLogin = signedIn?.session.id === ticket.sessionId && signedIn.assurance.at === ticket.signedInAt;
  if (!isSameLogin || !isEnough(context, { returnTo }, signedIn)) return undefined;
  return { signedIn, isAllowed: form.get('decision') === 'allow', scopes: ticket.scopes, roles: ticket.roles };
}
