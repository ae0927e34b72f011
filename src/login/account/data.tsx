/** A user's own data: its download, and its deletion. */

import type { FastifyReply } from 'fastify';
import { factorsOf } from '../../realms/credentials/factors.js';
import { type User, userKind } from '../../realms/kinds/users.js';
import { writeTo } from '../../realms/mailing/outbox.js';
import { isProvisioned } from '../../realms/provisioning/scim-matches.js';
import type { Realm } from '../../realms/realm.js';
import { allowedApps } from '../../realms/sessions/consents.js';
import { awaitingBrowser } from '../../realms/sessions/participants.js';
import { showSession } from '../../realms/sessions/session-view.js';
import { allSessions, type SignedIn } from '../../realms/sessions/sessions.js';
import { federatedIdentitiesOf } from '../../realms/users/federated-identities.js';
import { showFactor, showFederatedIdentity, showUser } from '../../realms/users/user-views.js';
import { deleteUser } from '../../realms/users/users.js';
import { Links, PostButton } from '../controls.js';
import { forgetSession } from '../cookies.js';
import { sayFarewell } from '../farewell.js';
import { accountUrl, PATHS } from '../flow.js';
import { endKeycloakSession } from '../keycloak-cookie.js';
import type { RequestContext } from '../request-context.js';
import { languageOf } from '../setting.js';
import { show } from '../show.js';
import { wayBack } from './app-flow.js';
import { ask } from './changes.js';
import { formToken } from './owner.js';

/** After a reload or Back, the user has the file already. */
const DOWNLOAD_ONCE =
  "if (performance.getEntriesByType('navigation')[0]?.type === 'navigate') document.forms[0].submit()";

/**
 * A page that starts the download, for a user who had to sign in first. Sending the file in answer to the login would
 * leave them on the login page.
 */
export function offerDownload(context: RequestContext, owner: SignedIn): FastifyReply {
  const url = accountUrl(context.realm);
  return show(
    context,
    { title: 'account.data', intro: 'account.downloadText', scripts: [DOWNLOAD_ONCE] },
    ({ say }) => (
      <>
        <PostButton action={`${url}/data`} fields={formToken(context, owner)}>
          {say('account.download')}
        </PostButton>
        <Links to={[[url, say('account.title')]]} />
      </>
    ),
  );
}

export async function downloadData(context: RequestContext, { user }: SignedIn): Promise<FastifyReply> {
  const { realm, reply } = context;
  const [factors, sessions] = await Promise.all([factorsOf(realm.store, user), allSessions(realm, user)]);
  const data = {
    ...showUser(realm, user),
    pendingEmail: user.pendingEmail,
    factors: factors.map(showFactor),
    identities: (await federatedIdentitiesOf(realm.store, user)).map(showFederatedIdentity),
    consents: (await allowedApps(realm, user.id)).map(({ client, scopes }) => ({ clientId: client.id, scopes })),
    sessions: sessions.map((session) => showSession(realm, session)),
  };
  const notice = { topic: 'dataDownloaded', language: languageOf(context) } as const;
  await realm.store.transact((transaction) => writeTo(realm, transaction, user, notice));
  return reply
    .type('application/json')
    .header('content-disposition', 'attachment; filename="account.json"')
    .send(JSON.stringify(data, null, 2));
}

/**
 * A directory's user cannot delete their account. Their next login would make it again, without their second factor or
 * outside the directory's control.
 */
export async function mayDelete(realm: Realm, user: User): Promise<boolean> {
  return realm.settings.accounts.deletion && !user.delegated && !(await isProvisioned(realm, realm.store, user));
}

export async function deleteOwnAccount(context: RequestContext, owner: SignedIn): Promise<FastifyReply> {
  const { realm, request, reply } = context;
  if (!(await mayDelete(realm, owner.user))) return reply.redirect(wayBack(context, 'error'), 303);
  if (request.method !== 'POST') {
    const values = { username: owner.user.username };
    return ask(context, owner, { title: 'delete.title', intro: 'delete.text', values }, '/delete', 'delete.submit');
  }
  await realm.store.transact(async (transaction) => {
    // A second click finds the account gone.
    if (!(await transaction.get(userKind, owner.user.id))) return;
    await endKeycloakSession(context, transaction, owner.user.id);
    const user = await deleteUser(transaction, owner.user.id);
    await writeTo(realm, transaction, user, { topic: 'accountDeleted', language: languageOf(context) });
  });
  forgetSession(context);
  return sayFarewell(context, awaitingBrowser(owner.session), {
    redirect: `${realm.issuer}${PATHS.signedOut}?deleted`,
  });
}
