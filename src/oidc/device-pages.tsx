/** The user's side of the device grant: the code, the usual login, and the approval. */

import type { FastifyReply } from 'fastify';
import { addToLog } from '../http/api-server.js';
import { queryOf } from '../http/form.js';
import { askToSignIn, isEnough } from '../login/browser-login.js';
import { AS_TYPED, Field, Links } from '../login/controls.js';
import { browserSession } from '../login/cookies.js';
import { accountUrl, flowUrl, leave, newFlow, openFlow, PATHS, switchUserUrl } from '../login/flow.js';
import { actAs, LOGIN, type RequestContext, sourceOf } from '../login/request-context.js';
import { type Protocol, REALM } from '../login/server.js';
import { type Showing, show } from '../login/show.js';
import { type Client, isAllowed } from '../realms/clients/clients.js';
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

function showCodeForm(
  context: RequestContext,
  showing: Pick<Showing, 'alert' | 'status'> = {},
  typed?: string,
): FastifyReply {
  if (showing.alert) addToLog(context.request, { reason: showing.alert });
  return show(context, { title: 'device.title', intro: 'device.text', ...showing }, ({ say }) => (
    <>
      <form method="post" action={context.realm.issuer + DEVICE_PATH}>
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
      <Links to={[[accountUrl(context.realm), say('account.title')]]} />
    </>
  ));
}

/** The outcome has its own address. On the approval's address, a reload would report that the code is spent. */
function showOutcome(context: RequestContext): FastifyReply {
  const { realm, request } = context;
  const title = queryOf(request).has('connected') ? 'device.doneTitle' : 'device.deniedTitle';
  return show(context, { title, intro: 'signOut.doneText' }, ({ say }) => (
    <Links
      to={[
        [realm.issuer + DEVICE_PATH, say('device.title')],
        [accountUrl(realm), say('account.title')],
      ]}
    />
  ));
}

async function enterCode(context: RequestContext): Promise<FastifyReply> {
  const { realm, request, reply } = context;
  const parameters = Parameters.of(request);
  const typed = parameters.optional('user_code')?.slice(0, MAX_TYPED_LENGTH);
  if (typed === undefined) return showCodeForm(context);
  const found = await guessUserCode(realm, sourceOf(context), typed, parameters.optional('copy'));
  if (found === 'throttled') return showCodeForm(context, { alert: 'common.throttled', status: 429 }, typed);
  if (found === 'wrong') return showCodeForm(context, { alert: 'device.wrong', status: 400 }, typed);
  const name: DeviceLoginName = { userCode: found.userCode, grantId: found.grantId };
  const returnTo = { protocol: 'device', request: JSON.stringify(name) } as const;
  return reply.redirect(flowUrl(realm, PATHS.login, newFlow(context, { returnTo, clientId: found.clientId })), 303);
}

async function findWaiting(
  { realm, request }: RequestContext,
  name: string,
): Promise<[DeviceRequest, Client] | undefined> {
  const asked = await findUndecided(realm.store, JSON.parse(name));
  const client = await realm.clients.get(asked?.clientId);
  if (!asked || !client?.enabled) return undefined;
  addToLog(request, { clientId: client.id });
  return [asked, client];
}

/** It asks every time, even with a session and consent: someone else may have sent the user this code. */
async function askToApprove(context: RequestContext, name: string, justSignedIn?: SignedIn): Promise<FastifyReply> {
  const { realm } = context;
  const waiting = await findWaiting(context, name);
  if (!waiting) return showCodeForm(context, GONE);
  const [asked, client] = waiting;
  const returnTo = { protocol: 'device', request: name } as const;
  const demand = {
    secondFactor: asked.needsSecondFactor ? 'always' : undefined,
    maxAge: client.stepUp?.maxAge,
  } as const;
  const purpose = { returnTo, clientId: client.id, appName: client.name ?? client.id, demand };
  const signedIn = justSignedIn ?? (await browserSession(context));
  if (!signedIn || !(justSignedIn || isEnough(context, purpose, signedIn))) {
    return askToSignIn(context, purpose, { signedIn });
  }
  if (!isAllowed(client, effectiveRoles(realm, signedIn.user))) {
    await denyDeviceLogin(context.realm, asked);
    const values = { app: purpose.appName, name: signedIn.user.username };
    const showing = { title: 'device.deniedTitle', intro: 'error.signedInAs', alert: 'device.notAllowed' } as const;
    const asAnother = switchUserUrl(context, { returnTo: { url: realm.issuer + DEVICE_PATH } });
    return show(context, { ...showing, values, status: 403 }, ({ say }) => (
      <Links to={[[asAnother, say('factor.otherUser')]]} />
    ));
  }
  const scopes = scopesAtStake(realm, client, signedIn, asked.scopes);
  return askForApproval(context, signedIn, { path: APPROVAL_PATH, purpose, client, scopes, userCode: asked.userCode });
}

async function decide(context: RequestContext): Promise<FastifyReply> {
  const { request } = context;
  const flow = openFlow(context);
  const { returnTo } = flow;
  if ('url' in returnTo || returnTo.protocol !== 'device') return showCodeForm(context);
  const decision = await readDecision(context, flow);
  if (!decision) return leave(context, flow);
  const waiting = await findWaiting(context, returnTo.request);
  if (!waiting) return showCodeForm(context, GONE);
  const [asked, client] = waiting;
  const { signedIn, scopes, roles } = decision;
  addToLog(request, { userId: signedIn.user.id });
  actAs(context, signedIn.user);
  const wasWaiting = decision.isAllowed
    ? await approveDeviceLogin(context.realm, asked, { client, scopes, roles }, signedIn)
    : await denyDeviceLogin(context.realm, asked);
  if (!wasWaiting) return showCodeForm(context, GONE);
  return context.reply.redirect(`${context.realm.issuer}${OUTCOME_PATH}${decision.isAllowed ? '?connected' : ''}`, 303);
}
