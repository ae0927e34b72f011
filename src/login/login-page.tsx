import type { FastifyReply } from 'fastify';
import { relyingPartyId, requestOptions } from '../realms/credentials/passkeys.js';
import { findProvider, hasDomains } from '../realms/federation/providers.js';
import { offersRegistration, offersReset, readEmailLink } from '../realms/mailing/email-links.js';
import type { Phrase } from '../wording/en.js';
import { brokerPath } from './broker/addresses.js';
import { ProviderButtons, providersWithButton } from './broker/choice.js';
import { AS_TYPED, Field, PostButton } from './controls.js';
import { type Flow, flowUrl, isSwitchingUser, PATHS } from './flow.js';
import { PASSKEY_SCRIPTS, PasskeyForm } from './passkey-form.js';
import { asksToRemember, isTicked, RememberMe, SPREAD_CHOICE, withChoice } from './remember-me.js';
import type { RequestContext } from './request-context.js';
import { type Showing, show } from './show.js';

export interface LoginForm extends Pick<Showing, 'intro' | 'alert' | 'status' | 'values'> {
  username?: string | undefined;
  /** Whether the alert is about what was typed. */
  isInvalid?: boolean;
}

function usualIntro({ realm }: RequestContext, { links, confirms, disputes, appName }: Flow): Phrase | undefined {
  if (disputes !== undefined) return 'signIn.toUndo';
  if (links !== undefined) return 'broker.signInToLink';
  if (confirms) return readEmailLink(realm, confirms)?.actions?.length ? 'signIn.toUpdate' : 'signIn.toConfirm';
  return appName ? 'signIn.toApp' : undefined;
}

export async function showLoginPage(context: RequestContext, flow: Flow, form: LoginForm): Promise<FastifyReply> {
  const { realm } = context;
  const { username, isInvalid, ...showing } = form;
  const action = flowUrl(realm, PATHS.login, flow);
  const linkTo = (path: string): string => `${realm.issuer}${path}${new URL(action).search}`;
  // A directory's users sign in with its password, so there a passkey is a second factor only.
  const hasPasskeys = relyingPartyId(realm) !== undefined && !realm.delegate;
  const [isPasswordOptional, providers, linking, isChecked] = await Promise.all([
    hasDomains(realm, flow.links),
    providersWithButton(realm, flow),
    findProvider(realm, flow.links),
    isTicked(context, flow),
  ]);
  return show(
    context,
    {
      title: 'signIn.title',
      ...showing,
      intro: showing.intro ?? usualIntro(context, flow),
      values: {
        app: flow.appName ?? '',
        linking: linking?.displayName ?? '',
        ...showing.values,
      },
      // For a user who came to switch accounts, a reload at the form's address would sign them in to the old account
      // again.
      reopensAtForm: !isSwitchingUser(context),
      scripts: [asksToRemember(context) && SPREAD_CHOICE, ...(hasPasskeys ? PASSKEY_SCRIPTS : [])],
    },
    (translator) => (
      <>
        <form method="post" action={action}>
          <Field
            name="username"
            label={translator.say(realm.settings.loginWithEmail ? 'field.usernameOrEmail' : 'field.username')}
            {...AS_TYPED}
            value={username}
            autocomplete={hasPasskeys ? 'username webauthn' : 'username'}
            autofocus={!username}
            isInvalid={isInvalid}
          />
          <Field
            name="password"
            label={translator.say('field.password')}
            type="password"
            autocomplete="current-password"
            required={!isPasswordOptional}
            hint={isPasswordOptional ? translator.say('broker.noPassword') : undefined}
            autofocus={Boolean(username)}
            isInvalid={isInvalid}
          />
          {asksToRemember(context) && <RememberMe translator={translator} isChecked={isChecked} />}
          <button type="submit">{translator.say('signIn.submit')}</button>
        </form>
        {hasPasskeys && (
          <PasskeyForm
            translator={translator}
            action={withChoice(action, isChecked)}
            options={requestOptions(realm, flow.browser)}
            button="signIn.passkey"
            isAlternative
          />
        )}
        <ProviderButtons
          providers={providers}
          translator={translator}
          linkTo={(path) => withChoice(linkTo(path), isChecked)}
        />
        {flow.links && flow.separable && (
          <PostButton action={realm.issuer + brokerPath('separate', flow.links, flow.separable)} look="quiet">
            {translator.say('broker.separate')}
          </PostButton>
        )}
        {(offersReset(realm) || offersRegistration(realm)) && (
          <ul class="links">
            {offersReset(realm) && (
              <li>
                <a href={linkTo(PATHS.forgot)}>{translator.say('signIn.forgot')}</a>
              </li>
            )}
            {offersReset(realm) && hasPasskeys && (
              <li>
                <a href={`${linkTo(PATHS.forgot)}&passkey`}>{translator.say('signIn.lostPasskey')}</a>
              </li>
            )}
            {offersRegistration(realm) && (
              <li>
                {translator.say('signIn.noAccount')}{' '}
                <a href={linkTo(PATHS.register)}>{translator.say('signIn.register')}</a>
              </li>
            )}
          </ul>
        )}
      </>
    ),
  );
}
