/**
 * Keycloak's `kc_action`, by which an app asks its user to change their account. Each action is a step of a login or
 * one of the account's pages, so it has the rules that it has there. Afterwards the app gets its code as usual.
 */
import type { FastifyReply } from 'fastify';
import { pathOfFactor } from '../login/account/changes.js';
import { mayDelete } from '../login/account/data.js';
import { linkPath } from '../login/account/federated-identities.js';
import { askToSignIn } from '../login/browser-login.js';
import { flowUrl, newFlow, PATHS, type Purpose } from '../login/flow.js';
import type { ActionStatus, RequestContext } from '../login/request-context.js';
import { STEPS } from '../login/steps/steps.js';
import { signsInAlone } from '../realms/credentials/factor-types.js';
import { factorsOf, ofType } from '../realms/credentials/factors.js';
import { findProvider } from '../realms/federation/providers.js';
import type { User } from '../realms/kinds/users.js';
import type { Realm } from '../realms/realm.js';
import type { SignedIn } from '../realms/sessions/sessions.js';
import { type Action, isAction } from '../realms/users/actions.js';
import { federatedIdentitiesOf } from '../realms/users/federated-identities.js';
import { OAuthError } from './oauth-error.js';

type Question<Answer> = (realm: Realm, user: User) => Answer | Promise<Answer>;

export interface AppAction {
  name: string;
  /** The step that takes it. */
  step?: Action;
  /** Or else the account's page that does, unless this user cannot take it. */
  pathFor?: Question<string | false | undefined>;
  /** Whether the user has what the app wants already, so that no page is needed. */
  isDone?: Question<boolean>;
}

/** @param text `NAME` or `NAME:PARAMETER`. An action that Ballast lacks has neither a step nor a page. */
export function readAction(text: string): AppAction {
  const [name = '', ...rest] = text.split(':');
  const parameter = rest.join(':');
  switch (name) {
    case 'delete_account':
      return { name, pathFor: async (realm, user) => (await mayDelete(realm, user)) && '/delete' };
    case 'delete_credential':
      return { name, pathFor: (_, user) => user.factors.includes(parameter) && pathOfFactor(parameter) };
    case 'idp_link':
      return {
        name,
        pathFor: async (realm) => (await findProvider(realm, parameter)) && linkPath(parameter, 'add'),
        isDone: async ({ store }, user) =>
          (await federatedIdentitiesOf(store, user)).some(({ identity }) => identity.alias === parameter),
      };
    case 'VERIFY_EMAIL':
      return { name, step: name, isDone: (_, { email }) => email?.verified === true };
    case 'webauthn-register':
    case 'webauthn-register-passwordless':
      return { name, step: name, ...(parameter === 'skip_if_exists' && { isDone: hasPasskeyFor(name) }) };
    default:
      // As in Keycloak, only an admin can require the terms.
      return isAction(name) && name !== 'TERMS_AND_CONDITIONS' ? { name, step: name } : { name };
  }
}

function hasPasskeyFor(action: Action): Question<boolean> {
  return async ({ store }, user) =>
    ofType(await factorsOf(store, user), 'passkey').some((key) => action === 'webauthn-register' || signsInAlone(key));
}

/** The step that a login should take on its way, if that does not depend on who signs in. */
export function stepDuringLogin(action: AppAction | undefined): Action | undefined {
  return action?.isDone ? undefined : action?.step;
}

/** For a login that meets the request's demand. Returns the action's page, or else how the action has ended. */
export async function takeAction(
  context: RequestContext,
  signedIn: SignedIn,
  { action, purpose, isSilent }: { action: AppAction; purpose: Purpose; isSilent: boolean },
): Promise<{ page: FastifyReply } | { status: ActionStatus }> {
  const { realm, reply } = context;
  const { user } = signedIn;
  if (await action.isDone?.(realm, user)) return { status: 'success' };
  if (purpose.actionStatus) return { status: purpose.actionStatus };
  const path = await action.pathFor?.(realm, user);
  if (!path && !(action.step && STEPS[action.step].mayChoose(realm, user))) return { status: 'error' };
  if (isSilent) throw new OAuthError('interaction_required', 'The kc_action needs a page.');
  const met = { ...purpose, demand: { ...purpose.demand, metAt: signedIn.assurance.at } };
  if (path) return { page: reply.redirect(flowUrl(realm, PATHS.account + path, newFlow(context, met)), 303) };
  return { page: await askToSignIn(context, { ...met, action: action.step }, { signedIn }) };
}

/** Keycloak does not repeat an action's name beside `error`. The name may then be any text. */
export function actionFields({ name }: AppAction, status: ActionStatus): Record<string, string> {
  return { ...(status !== 'error' && { kc_action: name }), kc_action_status: status };
}
