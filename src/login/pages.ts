import { EMAIL_LINK_PATH } from '../realms/mailing/email-links.js';
import { RESPONSE_LIMITS } from '../xml/bindings.js';
import { dropNewAddress, resendNewAddress } from './account/address.js';
import { withdrawOwnConsent } from './account/apps.js';
import { factorPath, removeOwnFactor, signOutDevice, signOutOthers, startAction } from './account/changes.js';
import { deleteOwnAccount, downloadData, offerDownload } from './account/data.js';
import { answerOffer, linkPath, removeOwnFederatedIdentity, startLinking } from './account/federated-identities.js';
import { showOverview } from './account/overview.js';
import { asOwner } from './account/owner.js';
import { BROKER_PATHS, offerPath, pathOf } from './broker/addresses.js';
import {
  arriveAfterPost,
  createSeparateAccount,
  decideOnOtherUser,
  pressButton,
  returnFromProvider,
  sendDescriptor,
} from './broker/federated-login.js';
import { resumeLostBrokerState } from './broker/pages.js';
import { reopenLogin, submitLogin } from './browser-login.js';
import { FRESH_LOGIN } from './demand.js';
import { openEmailLink } from './email-link-pages.js';
import { showSignedOut } from './farewell.js';
import { PATHS } from './flow.js';
import type { ContextOptions } from './request-context.js';
import { type ContextHandler, LOGIN } from './request-context.js';
import { askForEmailLink } from './request-pages.js';
import { ACTION_STEPS } from './steps/steps.js';
import { takeStep } from './steps/take-step.js';
import { KEYCLOAK_PAGES, showAfterKeycloakPage } from './token-migration-page.js';

export interface PageOptions extends ContextOptions {
  bodyLimit?: number;
}

type PageRoute = [methods: ('GET' | 'POST')[], path: string, handle: ContextHandler, options?: PageOptions];

/** A SAML response grows by half when it is encoded as base64 and then as a form. */
const MAX_ANSWER_BYTES = 2 * RESPONSE_LIMITS.bytes;

/** It shares its address with the profile that apps read. */
export const accountPage = asOwner(showOverview);

/** The pages under a realm's issuer that belong to no protocol. */
export const PAGES: PageRoute[] = [
  [['GET'], PATHS.login, reopenLogin, LOGIN],
  [['POST'], PATHS.login, submitLogin, LOGIN],
  [['GET', 'POST'], PATHS.step, takeStep, LOGIN],
  [['GET', 'POST'], PATHS.forgot, (context) => askForEmailLink(context, 'forgot')],
  [['GET', 'POST'], PATHS.register, (context) => askForEmailLink(context, 'register')],
  [['GET', 'POST'], EMAIL_LINK_PATH, openEmailLink],
  [['GET'], PATHS.signedOut, showSignedOut],
  ...KEYCLOAK_PAGES.map((path): PageRoute => [['GET', 'POST'], path, showAfterKeycloakPage]),

  [['GET'], BROKER_PATHS.login, pressButton, LOGIN],
  [['GET', 'POST'], BROKER_PATHS.endpoint, returnFromProvider, { ...LOGIN, bodyLimit: MAX_ANSWER_BYTES }],
  [['GET'], BROKER_PATHS.descriptor, sendDescriptor],
  [['GET'], BROKER_PATHS.arrival, arriveAfterPost, LOGIN],
  [['GET', 'POST'], BROKER_PATHS.otherUser, decideOnOtherUser, LOGIN],
  [['GET'], BROKER_PATHS.separate, resumeLostBrokerState],
  [['POST'], BROKER_PATHS.separate, createSeparateAccount],

  [['GET'], `${PATHS.account}/`, accountPage],
  ...ACTION_STEPS.filter(({ accountPath }) => accountPath !== undefined).map(
    ({ accountPath, name }): PageRoute => [
      ['GET'],
      `${PATHS.account}/${accountPath}`,
      (context) => startAction(context, name),
    ],
  ),
  [['POST'], `${PATHS.account}/resend-email`, asOwner(resendNewAddress)],
  [['POST'], `${PATHS.account}/cancel-email`, asOwner(dropNewAddress)],
  [['POST'], `${PATHS.account}/withdraw`, asOwner(withdrawOwnConsent)],
  [['POST'], `${PATHS.account}/sign-out`, asOwner(signOutDevice)],
  [['POST'], `${PATHS.account}/sign-out-others`, asOwner(signOutOthers)],
  [['GET', 'POST'], `${PATHS.account}/factors/:id`, asOwner(removeOwnFactor, FRESH_LOGIN, factorPath)],
  [
    ['GET'],
    `${PATHS.account}/links/:alias/add`,
    asOwner(startLinking, FRESH_LOGIN, (context) => linkPath(pathOf(context).alias, 'add')),
  ],
  [
    ['GET', 'POST'],
    `${PATHS.account}/links/:alias/remove`,
    asOwner(removeOwnFederatedIdentity, FRESH_LOGIN, (context) => linkPath(pathOf(context).alias, 'remove')),
  ],
  [
    ['GET', 'POST'],
    `${PATHS.account}/link-offers/:key`,
    asOwner(answerOffer, FRESH_LOGIN, (context) => offerPath(pathOf(context).key)),
  ],
  [['GET'], `${PATHS.account}/data`, asOwner(offerDownload, FRESH_LOGIN, () => '/data')],
  [['POST'], `${PATHS.account}/data`, asOwner(downloadData, FRESH_LOGIN, () => '/data')],
  [['GET', 'POST'], `${PATHS.account}/delete`, asOwner(deleteOwnAccount, FRESH_LOGIN, () => '/delete')],
];
