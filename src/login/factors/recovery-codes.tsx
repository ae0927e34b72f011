/** The pages of recovery codes: the form for one code, and the step that shows a new set. */
import { formOf } from '../../http/form.js';
import { withSecondFactor } from '../../realms/credentials/assurance.js';
import { factorsOf } from '../../realms/credentials/factors.js';
import {
  drawRecoveryCodes,
  hasUnusedCode,
  saveRecoveryCodes,
  spendRecoveryCode,
} from '../../realms/credentials/recovery-codes.js';
import type { Progress } from '../../realms/kinds/sessions.js';
import { type User, userKind } from '../../realms/kinds/users.js';
import { offersReset } from '../../realms/mailing/email-links.js';
import { writeTo } from '../../realms/mailing/outbox.js';
import { noticeOfChange } from '../../realms/self-service/own-changes.js';
import { isFederatedOnly } from '../../realms/users/federated-identities.js';
import type { Transaction } from '../../store/transaction.js';
import { AS_TYPED, Links, PostButton } from '../controls.js';
import type { RequestContext } from '../request-context.js';
import { languageOf, translatorOf } from '../setting.js';
import { show } from '../show.js';
import { actionStep, finished } from '../steps/action-step.js';
import type { Pending } from '../steps/step.js';
import { Cancel, choiceOf, pageUrl } from '../steps/step-page.js';
import { CodeForm } from './code-form.js';
import type { FactorPages } from './factor-pages.js';

const ACTION = 'CONFIGURE_RECOVERY_AUTHN_CODES';
const RECOVERY_CODE = { ...AS_TYPED, name: 'code', autocomplete: 'off' } as const;

/** A user who has no unused recovery code gets a set, whose page comes next. */
export async function withRecoveryCodes(
  { realm }: RequestContext,
  transaction: Transaction,
  { id, progress }: Pending,
): Promise<Progress> {
  const user = (await transaction.get(userKind, progress.userId)) as User;
  if (hasUnusedCode(await factorsOf(transaction, user))) return progress;
  // They work from now on, even if the user copies them and leaves their page.
  await saveRecoveryCodes(realm, transaction, user, drawRecoveryCodes(realm, id));
  return { ...progress, todo: [...progress.todo, ACTION] };
}

/** Whether the codes on the page are saved only when the user confirms. Those from `withRecoveryCodes` are saved already. */
function isNewSet({ flow, progress }: Pending): boolean {
  return flow.action === ACTION || !progress.todo.includes(ACTION);
}

export const recoveryCodesStep = actionStep({
  name: ACTION,
  accountPath: 'recovery-codes',
  appliesTo: (user) => user.factors.length > 0,

  show(context, pending) {
    const { realm, reply } = context;
    const codes = drawRecoveryCodes(realm, pending.id);
    if (choiceOf(context) === 'file') {
      return reply
        .type('text/plain; charset=utf-8')
        .header('content-disposition', 'attachment; filename="recovery-codes.txt"')
        .send([`${realm.displayName}: ${pending.user.username}`, '', ...codes, ''].join('\n'));
    }
    return show(
      context,
      { title: 'recovery.title', intro: 'recovery.text', notice: pending.progress.recovery && 'recovery.wasLast' },
      (translator) => (
        <>
          <ul class="codes">
            {codes.map((code) => (
              <li>
                <code>{code}</code>
              </li>
            ))}
          </ul>
          {!pending.user.password &&
            offersReset(realm) &&
            !pending.user.delegated &&
            !isFederatedOnly(pending.user) && <p class="hint">{translator.say('recovery.howToUse')}</p>}
          <Links to={[[pageUrl(context, pending, 'file'), translator.say('recovery.download')]]} />
          {isNewSet(pending) && <p class="hint">{translator.say('recovery.notYet')}</p>}
          <PostButton action={pageUrl(context, pending)}>{translator.say('recovery.submit')}</PostButton>
          {isNewSet(pending) && <Cancel context={context} pending={pending} translator={translator} />}
        </>
      ),
    );
  },

  submit: (context, pending, advance) =>
    advance(async (transaction, { id, user, progress }) => {
      const { realm } = context;
      if (isNewSet(pending)) {
        await saveRecoveryCodes(realm, transaction, user, drawRecoveryCodes(realm, id));
        const { language, say } = translatorOf(context);
        await noticeOfChange(realm, transaction, user, {
          topic: 'factorAdded',
          language,
          values: { factor: say('account.recovery') },
        });
      }
      return finished(transaction, progress, ACTION);
    }),
});

async function useCode(
  context: RequestContext,
  transaction: Transaction,
  pending: Pending,
): Promise<Progress | 'wrong'> {
  const { realm, request } = context;
  const { user } = pending;
  const count = await spendRecoveryCode(realm, transaction, user, formOf(request).get('code') ?? '');
  if (count === undefined) return 'wrong';
  await writeTo(realm, transaction, user, { topic: 'recoveryUsed', language: languageOf(context), values: { count } });
  const progress = withSecondFactor(pending.progress, 'otp');
  const hasLostOnlyPasskey = progress.link !== undefined && !user.password;
  if (count > 0 && !hasLostOnlyPasskey) return progress;

  const recovering: Progress = { ...progress, recovery: 'due' };
  // Undoing the disputed changes would remove new codes again.
  if (progress.dispute) return recovering;
  // New codes come before a new factor, since setting that up may take longer than a login lasts.
  return withRecoveryCodes(context, transaction, { ...pending, progress: recovering });
}

export const recoveryCodePages: FactorPages = {
  challenge: {
    intro: 'factor.recoveryText',
    link: 'factor.useRecovery',
    Form: (props) => <CodeForm {...props} field={RECOVERY_CODE} label="factor.recoveryCode" />,
    check: useCode,
    ifWrong: { alert: 'factor.wrongRecoveryCode', refusal: 'wrong_code' },
  },
};
