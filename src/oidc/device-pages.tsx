/** The user's side of the device grant: the code, the usual login, and the approval. */

import type { FastifyReply } from 'fastify';
import { addToLog } from '../http/api-server.js';
import { queryOf } from '../http/form.js';
import { askToSignIn, isEnough } from '../login/browser-login.js';
import { AS_TYPED, Field, Links } from '../login/controls.js';
import { browserSession } from '../login/cookies.js';
import { accountUrl, flowUrl, leave, newFlow, openFlow, PATHS, switchUserUrl } from '../login/flow.js';
import { type Protocol, REALM } from '../login/server.js';
import { type Showing, show } from '../login/show.js';
import { actAs, LOGIN, sourceOf, type Visit } from '../login/visit.js';
import { type Client, isAllowed } from '../realms/clients.js';
import type { DeviceRequest } from '../realms/kinds/sessions.js';
import {
  approveDeviceLogin,
  type DeviceLoginName,
  denyDeviceLogin,
  findUndecided,
  guessUserCode,
} from '../realms/sessions/device-logins.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import { effectiveRoles } from '../realms/users/account.js';
import { askForApproval, readDecision, scopesAtStake } from './approval.js';
import { Parameters } from './parameters.js';

export const DEVICE_PATH = '/device';
const APPROVAL_PATH = '/login-actions/device';
const OUTCOME_PATH = '/device/status';
const MAX_TYPED_LENGTH = 32;
const GONE = { alert: 'device.gone', status: 400 } as const;

export const deviceLogin: Protocol = {
  addRoutes({ page }) {
    page(['GET', 'POST'], REALM + DEVICE_PATH, enterCode, LOGIN);
    page(['GET', 'POST'], REALM + APPROVAL_PATH, decide);
    page(['GET'], REALM + OUTCOME_PATH, showOutcome);
  },
  resume: askToApprove,
};

function showCodeForm(visit: Visit, showing: Pick<Showing, 'alert' | 'status'> = {}, typed?: string): FastifyReply {
  if (showing.alert) addToLog(visit.request, { reason: showing.alert });
  return show(visit, { title: 'device.title', intro: 'device.text', ...showing }, ({ say }) => (
    <>
      <form method="post" action={visit.realm.issuer + DEVICE_PATH}>
        <Field
          name="user_code"
          label={say('device.code')}
          {...AS_TYPED}
          class="code"
          value={typed}
          maxlength={MAX_TYPED_LENGTH}
          autocapitalize="characters"
          autocomplete="off"
          autofocus
          isInvalid={showing.alert === 'device.wrong'}
        />
        <button type="submit">{say('common.continue')}</button>
      </form>
      <Links to={[[accountUrl(visit.realm), say('account.title')]]} />
    </>
  ));
}

/** It has an address of its own, since the code is spent and a reload would say so. */
function showOutcome(visit: Visit): FastifyReply {
  const { realm, request } = visit;
  const title = queryOf(request).has('connected') ? 'device.doneTitle' : 'device.deniedTitle';
  return show(visit, { title, intro: 'signOut.doneText' }, ({ say }) => (
    <Links
      to={[
        [realm.issuer + DEVICE_PATH, say('device.title')],
        [accountUrl(realm), say('account.title')],
      ]}
    />
  ));
}

async function enterCode(visit: Visit): Promise<FastifyReply> {
  const { realm, request, reply } = visit;
  const parameters = Parameters.of(request);
  const typed = parameters.optional('user_code')?.slice(0, MAX_TYPED_LENGTH);
  if (typed === undefined) return showCodeForm(visit);
  const found = await guessUserCode(realm, sourceOf(visit), typed, parameters.optional('copy'));
  if (found === 'throttled') return showCodeForm(visit, { alert: 'common.throttled', status: 429 }, typed);
  if (found === 'wrong') return showCodeForm(visit, { alert: 'device.wrong', status: 400 }, typed);
  const name: DeviceLoginName = { userCode: found.userCode, grantId: found.grantId };
  const returnTo = { protocol: 'device', request: JSON.stringify(name) } as const;
  return reply.redirect(flowUrl(realm, PATHS.login, newFlow(visit, { returnTo, clientId: found.clientId })), 303);
}

async function findWaiting({ realm, request }: Visit, name: string): Promise<[DeviceRequest, Client] | undefined> {
  const asked = await findUndecided(realm.store, JSON.parse(name));
  const client = asked && realm.clients.get(asked.clientId);
  if (!asked || !client?.enabled) return undefined;
  addToLog(request, { clientId: client.id });
  return [asked, client];
}

/** It asks every time, even with a session and consent: someone else may have sent the user this code. */
async function askToApprove(visit: Visit, name: string, justSignedIn?: SignedIn): Promise<FastifyReply> {
  const { realm } = visit;
  const waiting = await findWaiting(visit, name);
  if (!waiting) return showCodeForm(visit, GONE);
  const [asked, client] = waiting;
  const returnTo = { protocol: 'device', request: name } as const;
  const demand = {
    secondFactor: asked.needsSecondFactor ? 'always' : undefined,
    maxAge: client.stepUp?.maxAge,
  } as const;
  const purpose = { returnTo, clientId: client.id, appName: client.name ?? client.id, demand };
  const signedIn = justSignedIn ?? (await browserSession(visit));
  if (!signedIn || !(justSignedIn || isEnough(visit, purpose, signedIn))) {
    return askToSignIn(visit, purpose, { signedIn });
  }
  if (!isAllowed(client, effectiveRoles(realm, signedIn.user))) {
    await denyDeviceLogin(visit.realm, asked);
    const values = { app: purpose.appName, name: signedIn.user.username };
    const showing = { title: 'device.deniedTitle', intro: 'error.signedInAs', alert: 'device.notAllowed' } as const;
    const asAnother = switchUserUrl(visit, { returnTo: { url: realm.issuer + DEVICE_PATH } });
    return show(visit, { ...showing, values, status: 403 }, ({ say }) => (
      <Links to={[[asAnother, say('factor.otherUser')]]} />
    ));
  }
  const scopes = scopesAtStake(realm, client, signedIn, asked.scopes);
  return askForApproval(visit, signedIn, { path: APPROVAL_PATH, purpose, client, scopes, userCode: asked.userCode });
}

async function decide(visit: Visit): Promise<FastifyReply> {
  const { request } = visit;
  const flow = openFlow(visit);
  const { returnTo } = flow;
  if ('url' in returnTo || returnTo.protocol !== 'device') return showCodeForm(visit);
  const decision = await readDecision(visit, flow);
  if (!decision) return leave(visit, flow);
  const waiting = await findWaiting(visit, returnTo.request);
  if (!waiting) return showCodeForm(visit, GONE);
  const [asked, client] = waiting;
  const { signedIn, scopes, roles } = decision;
  addToLog(request, { userId: signedIn.user.id });
  actAs(visit, signedIn.user);
  const wasWaiting = decision.isAllowed
    ? await approveDeviceLogin(visit.realm, asked, { client, scopes, roles }, signedIn)
    : await denyDeviceLogin(visit.realm, asked);
  if (!wasWaiting) return showCodeForm(visit, GONE);
  return visit.reply.redirect(`${visit.realm.issuer}${OUTCOME_PATH}${decision.isAllowed ? '?connected' : ''}`, 303);
}
