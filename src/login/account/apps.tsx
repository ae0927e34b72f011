/** The third parties' apps that a user has let in. */
import type { FastifyReply } from 'fastify';
import type { VNode } from 'preact';
import { formOf } from '../../http/form.js';
import { type AllowedApp, withdrawConsent } from '../../realms/sessions/consents.js';
import { grantedScopes } from '../../realms/sessions/granted-scopes.js';
import type { SignedIn } from '../../realms/sessions/sessions.js';
import { effectiveRoles } from '../../realms/users/account.js';
import type { Translator } from '../../wording/translator.js';
import { PostButton } from '../controls.js';
import { accountUrl } from '../flow.js';
import type { RequestContext } from '../request-context.js';
import { scopeTexts } from '../scope-texts.js';
import { formToken } from './owner.js';

export function Apps(props: {
  context: RequestContext;
  owner: SignedIn;
  translator: Translator;
  apps: AllowedApp[];
}): VNode | null {
  const { context, owner, translator, apps } = props;
  const { realm } = context;
  if (apps.length === 0) return null;
  const roles = effectiveRoles(realm, owner.user);
  return (
    <section>
      <h2>{translator.say('account.apps')}</h2>
      <ul class="rows">
        {apps.map(({ client, scopes, roles: agreedRoles, at }, index) => {
          const allowed = grantedScopes(realm, client, scopes, roles).filter(({ name }) => scopes.includes(name));
          return (
            <li>
              <div>
                <strong id={`app-${index}`}>{client.name ?? client.id}</strong>
                <p>{scopeTexts(translator, client, allowed, agreedRoles).join(' · ')}</p>
                <p>{translator.say('account.added', { date: translator.moment(at) })}</p>
              </div>
              <PostButton
                action={`${accountUrl(realm)}/withdraw`}
                fields={{ ...formToken(context, owner), client: client.id }}
                look="quiet"
                describedBy={`app-${index}`}
              >
                {translator.say('account.withdraw')}
              </PostButton>
            </li>
          );
        })}
      </ul>
    </section>
  );
}

export async function withdrawOwnConsent(
  { realm, request, reply }: RequestContext,
  { user }: SignedIn,
): Promise<FastifyReply> {
  const clientId = formOf(request).get('client') ?? '';
  if (await realm.clients.get(clientId))
    await realm.store.transact((transaction) => withdrawConsent(transaction, user.id, clientId));
  return reply.redirect(accountUrl(realm, true), 303);
}
