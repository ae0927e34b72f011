import type { FastifyReply } from 'fastify';
import type { ComponentChildren, VNode } from 'preact';
import { factorName } from '../../realms/credentials/factor-types.js';
import { factorsOf } from '../../realms/credentials/factors.js';
import { codesLeft, hasUnusedCode, recoveryCodesIn } from '../../realms/credentials/recovery-codes.js';
import { aliasesWithButton, findProviders, type NamedProvider } from '../../realms/federation/providers.js';
import type { Session } from '../../realms/kinds/sessions.js';
import type { Factor, FederatedIdentity } from '../../realms/kinds/users.js';
import { fullName } from '../../realms/kinds/users.js';
import { mayChangeEmail } from '../../realms/mailing/email-links.js';
import { allowedApps } from '../../realms/sessions/consents.js';
import { allSessions, type SignedIn } from '../../realms/sessions/sessions.js';
import { federatedIdentitiesOf, isFederatedOnly } from '../../realms/users/federated-identities.js';
import type { Phrase } from '../../wording/en.js';
import type { Translator } from '../../wording/translator.js';
import { providerName } from '../broker/pages.js';
import { PostButton } from '../controls.js';
import { SETUPS } from '../factors/factors.js';
import { recoveryCodesStep } from '../factors/recovery-codes.js';
import { accountUrl, appUrlOf, findFlow } from '../flow.js';
import { deviceName } from '../names.js';
import type { RequestContext } from '../request-context.js';
import { show } from '../show.js';
import type { ActionStep } from '../steps/action-step.js';
import { newEmailStep, verifyEmailStep } from '../steps/address.js';
import { newPasswordStep } from '../steps/new-password.js';
import { profileStep } from '../steps/profile.js';
import { Apps } from './apps.js';
import { mayDelete } from './data.js';
import { linkPath, mayLinkMore } from './federated-identities.js';
import { outcomeOf } from './outcome.js';
import { formToken } from './owner.js';
import { referrerOf } from './referrer.js';

const MAX_DEVICES_SHOWN = 50;

interface Section {
  context: RequestContext;
  owner: SignedIn;
  translator: Translator;
}

/** Many rows have a button of the same name. Each button points to its row's title, for screen readers. */
function Row(props: {
  id: string;
  title: string;
  tag?: string | false;
  lines: (string | false)[];
  children?: ComponentChildren;
}): VNode {
  return (
    <li>
      <div>
        <strong id={props.id}>{props.title}</strong>
        {props.tag && <span class="tag">{props.tag}</span>}
        {props.lines.map((line) => line && <p>{line}</p>)}
      </div>
      {props.children}
    </li>
  );
}

function Go({ href, row, children }: { href: string; row?: string; children: string }): VNode {
  return (
    <a class="button quiet" href={href} aria-describedby={row}>
      {children}
    </a>
  );
}

function StepLink({
  context,
  owner,
  translator,
  step,
  label,
  row,
}: Section & { step: ActionStep; label: Phrase; row?: string }): VNode | null {
  if (!step.mayChoose(context.realm, owner.user)) return null;
  return (
    <Go href={`${accountUrl(context.realm)}/${step.accountPath}`} row={row}>
      {translator.say(label)}
    </Go>
  );
}

function NewAddress({ context, owner, translator: { say }, address }: Section & { address: string }): VNode {
  const button = (path: string, label: Phrase): VNode => (
    <PostButton
      action={accountUrl(context.realm) + path}
      fields={formToken(context, owner)}
      look="quiet"
      describedBy="new-email"
    >
      {say(label)}
    </PostButton>
  );
  return (
    <Row id="new-email" title={say('email.new')} tag={say('account.unverified')} lines={[address]}>
      {button('/resend-email', 'verify.resend')}
      {button('/cancel-email', 'common.cancel')}
    </Row>
  );
}

function Profile({ mayMove, ...section }: Section & { mayMove: boolean }): VNode {
  const [{ user }, { say }] = [section.owner, section.translator];
  const { email } = user;
  const name = fullName(user);
  return (
    <section>
      <h2>{say('account.profile')}</h2>
      {user.delegated && <p class="hint">{say('account.managed')}</p>}
      <ul class="rows">
        {user.username !== email?.address && (
          <Row id="username" title={say('field.username')} lines={[user.username]} />
        )}
        <Row id="name" title={say('account.name')} lines={[name ?? say('account.notSet')]}>
          <StepLink {...section} step={profileStep} row="name" label={name ? 'account.change' : 'account.add'} />
        </Row>
        <Row
          id="email"
          title={say('field.email')}
          tag={email?.verified === false && say('account.unverified')}
          lines={[email?.address ?? say('account.notSet')]}
        >
          <StepLink {...section} step={verifyEmailStep} row="email" label="link.confirm" />
          {mayMove && (
            <StepLink {...section} step={newEmailStep} row="email" label={email ? 'account.change' : 'account.add'} />
          )}
        </Row>
        {mayMove && user.pendingEmail && <NewAddress {...section} address={user.pendingEmail} />}
      </ul>
    </section>
  );
}

function Security({ factors, ...section }: Section & { factors: Factor[] }): VNode {
  const { context, owner, translator } = section;
  const { say } = translator;
  const { password } = owner.user;
  const isElsewhere = owner.user.delegated !== undefined || isFederatedOnly(owner.user);
  const [codes] = recoveryCodesIn(factors);
  const usual = factors.filter((factor) => factor !== codes);
  return (
    <section>
      <h2>{say('account.security')}</h2>
      <ul class="rows" hidden={isElsewhere && factors.length === 0}>
        {!isElsewhere && (
          <Row
            id="password"
            title={say('field.password')}
            lines={[say(password ? 'account.passwordSet' : 'account.notSet')]}
          >
            <StepLink
              {...section}
              step={newPasswordStep}
              row="password"
              label={password ? 'account.change' : 'account.add'}
            />
          </Row>
        )}
        {usual.map((factor) => (
          <Row
            id={factor.id}
            title={factorName(translator, factor, factors)}
            lines={[
              say('account.added', { date: translator.moment(factor.createdAt) }),
              factor.lastUsedAt > 0 && say('account.lastUsed', { date: translator.moment(factor.lastUsedAt) }),
            ]}
          >
            <Go href={`${accountUrl(context.realm)}/factors/${factor.id}`} row={factor.id}>
              {say('account.remove')}
            </Go>
          </Row>
        ))}
        {usual.length > 0 && (
          <Row
            id="codes"
            title={say('account.recovery')}
            lines={[say('account.recoveryLeft', { count: codes ? codesLeft(codes) : 0 })]}
          >
            <StepLink {...section} step={recoveryCodesStep} row="codes" label="account.recoveryRenew" />
          </Row>
        )}
      </ul>
      <div class="bar">
        {SETUPS.map(({ button }) => (
          <StepLink {...section} {...button} />
        ))}
      </div>
    </section>
  );
}

interface Linking {
  identities: (FederatedIdentity & { title: string })[];
  /** The providers that the user could add. */
  unlinked: NamedProvider[];
}

async function linkingOf(context: RequestContext, { user }: SignedIn): Promise<Linking> {
  const { realm } = context;
  const identities = await federatedIdentitiesOf(realm.store, user);
  const linkable = (await mayLinkMore(realm, user, identities)) ? await aliasesWithButton(realm) : [];
  const unlinked = linkable.filter((alias) => !identities.some(({ identity }) => identity.alias === alias));
  const titled = identities.map(async (own) => ({ ...own, title: await providerName(context, own.identity.alias) }));
  return { identities: await Promise.all(titled), unlinked: await findProviders(realm, unlinked) };
}

function Providers({ context, translator, identities, unlinked }: Section & Linking): VNode | null {
  const { say } = translator;
  if (identities.length + unlinked.length === 0) return null;
  return (
    <section>
      <h2>{say('account.providers')}</h2>
      <ul class="rows">
        {identities.map(({ id, identity: { alias, username }, linkedAt, title }) => (
          <Row
            id={id}
            title={title}
            lines={[username ?? false, say('account.added', { date: translator.moment(linkedAt) })]}
          >
            <Go href={accountUrl(context.realm) + linkPath(alias, 'remove')} row={id}>
              {say('account.remove')}
            </Go>
          </Row>
        ))}
        {unlinked.map(({ alias, displayName }) => (
          <Row id={`provider-${alias}`} title={displayName} lines={[say('account.notLinked')]}>
            <Go href={accountUrl(context.realm) + linkPath(alias, 'add')} row={`provider-${alias}`}>
              {say('broker.link')}
            </Go>
          </Row>
        ))}
      </ul>
    </section>
  );
}

function Devices({ context, owner, translator, sessions }: Section & { sessions: Session[] }): VNode {
  const { say } = translator;
  const action = `${accountUrl(context.realm)}/sign-out`;
  const token = formToken(context, owner);
  const others = sessions.filter(({ id }) => id !== owner.session.id);
  return (
    <section>
      <h2>{say('account.devices')}</h2>
      <ul class="rows">
        {[owner.session, ...others.slice(0, MAX_DEVICES_SHOWN - 1)].map(({ id, start, lastSeenAt }) => (
          <Row
            id={id}
            title={deviceName(translator, start.userAgent) ?? say('account.unknownDevice')}
            tag={
              id === owner.session.id
                ? say('account.thisDevice')
                : start.offlineFrom !== undefined && say('account.offline')
            }
            lines={[`${start.ip} · ${say('account.lastUsed', { date: translator.moment(lastSeenAt) })}`]}
          >
            <PostButton
              action={action}
              fields={{ ...token, session: id, ...(id === owner.session.id && { own: id }) }}
              look="quiet"
              describedBy={id}
            >
              {say('signOut.submit')}
            </PostButton>
          </Row>
        ))}
      </ul>
      {others.length >= MAX_DEVICES_SHOWN && (
        <p class="hint">{say('account.moreDevices', { count: MAX_DEVICES_SHOWN })}</p>
      )}
      <div class="bar">
        <PostButton action={`${action}-others`} fields={token} look="quiet">
          {say('account.signOutOthers')}
        </PostButton>
      </div>
    </section>
  );
}

function Data({ context, owner, translator: { say }, isDeletable }: Section & { isDeletable: boolean }): VNode {
  const url = accountUrl(context.realm);
  return (
    <section>
      <h2 id="data">{say('account.data')}</h2>
      <ul class="rows">
        <li>
          <div>{say('account.downloadText')}</div>
          <PostButton action={`${url}/data`} fields={formToken(context, owner)} look="quiet">
            {say('account.download')}
          </PostButton>
        </li>
        {isDeletable && (
          <li>
            <div>{say('account.deleteText')}</div>
            <Go href={`${url}/delete`}>{say('account.delete')}</Go>
          </li>
        )}
      </ul>
    </section>
  );
}

export async function showOverview(context: RequestContext, owner: SignedIn): Promise<FastifyReply> {
  const { realm } = context;
  const [factors, sessions] = await Promise.all([factorsOf(realm.store, owner.user), allSessions(realm, owner.user)]);
  const apps = await allowedApps(realm, owner.user.id);
  const linking = await linkingOf(context, owner);
  const mayMove = await mayChangeEmail(realm, realm.store, owner.user);
  const isDeletable = await mayDelete(realm, owner.user);
  const [flow, referrer] = [findFlow(context), await referrerOf(context)];
  const appUrl = flow && (await appUrlOf(context, flow));
  const hasNoCodes = factors.length > 0 && !hasUnusedCode(factors);
  return show(context, { title: 'account.title', ...outcomeOf(context), isWide: true }, (translator) => {
    const section = { context, owner, translator };
    return (
      <>
        {hasNoCodes && <p class="alert">{translator.say('account.noCodes')}</p>}
        {appUrl && (
          <a class="button" href={appUrl}>
            {translator.say('common.toApp')}
          </a>
        )}
        {!appUrl && referrer && (
          <div class="bar">
            <Go href={referrer.url}>{translator.say('account.backTo', { app: referrer.name })}</Go>
          </div>
        )}
        <Profile {...section} mayMove={mayMove} />
        <Security {...section} factors={factors} />
        <Apps {...section} apps={apps} />
        <Providers {...section} {...linking} />
        <Devices {...section} sessions={sessions} />
        <Data {...section} isDeletable={isDeletable} />
      </>
    );
  });
}
