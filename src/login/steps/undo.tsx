/** The step that ends a dispute. A user who had a second factor has shown it by now. */
import type { FastifyReply } from 'fastify';
import { MAX_PASSWORD_LENGTH } from '../../config/user.js';
import { randomToken } from '../../crypto/secret.js';
import { formOf } from '../../http/form.js';
import { factorName } from '../../realms/credentials/factor-types.js';
import { newPasswordHash, verifyPassword } from '../../realms/credentials/passwords.js';
import { changesSince, disputedCheckpoint, liftHold, undoChanges } from '../../realms/self-service/disputes.js';
import type { Checkpoint } from '../../realms/users/checkpoints.js';
import type { Transaction } from '../../store/transaction.js';
import { providerName } from '../broker/pages.js';
import { Field, PostButton } from '../controls.js';
import { guessCode } from '../guessing.js';
import { showLoginPage } from '../login-page.js';
import { callerOf, type RequestContext } from '../request-context.js';
import { translatorOf } from '../setting.js';
import { show } from '../show.js';
import type { Advance, Pending, Step } from './step.js';
import { pageUrl } from './step-page.js';

/** Whether the mailed link is all that the login has shown. */
function needsPassword({ progress }: Pending): boolean {
  return progress.methods.every((method) => method === 'link');
}

/**
 * Whether the user may keep the changes. The thief has the password too, so only a factor from before the changes
 * proves that this is the owner.
 */
function mayKeep({ progress }: Pending): boolean {
  return progress.methods.includes('mfa');
}

async function undo(
  context: RequestContext,
  advance: Advance,
  checkpoint: Checkpoint,
  forgive?: (transaction: Transaction) => Promise<void>,
): Promise<FastifyReply> {
  const { realm } = context;
  const unguessable = await newPasswordHash(realm, randomToken());
  return advance(async (transaction, { user: held, progress }) => {
    await forgive?.(transaction);
    const user = await undoChanges(realm, transaction, held, checkpoint, unguessable);
    const link = progress.link && user.password && { epoch: user.linkEpoch };
    const stolen = [checkpoint.password, held.password].filter((password) => password !== undefined);
    return { ...progress, epochs: { ...progress.epochs, user: user.epoch }, link, dispute: undefined, stolen };
  });
}

export const undoStep: Step = {
  name: 'undo',
  isPartOfDispute: true,
  isDue: ({ progress }) => progress.dispute !== undefined,

  async show(context, pending, alert) {
    const { realm } = context;
    const { user } = pending;
    const checkpoint = await disputedCheckpoint(realm, realm.store, user);
    if (!checkpoint) return showLoginPage(context, pending.flow, { alert: 'refusal.onHold' });
    const { address, factors, links } = await changesSince(realm.store, user, checkpoint);
    const providers = await Promise.all(links.map(({ identity }) => providerName(context, identity.alias)));
    const values = { date: translatorOf(context).moment(checkpoint.at), email: address ?? '' };
    return show(context, { title: 'undo.title', intro: 'undo.text', alert, values }, (translator) => {
      const added = [...factors.map((factor) => factorName(translator, factor)), ...providers];
      return (
        <>
          <ul class="rows" hidden={!address && added.length === 0}>
            {address && <li>{translator.say('undo.address', values)}</li>}
            {added.map((factor) => (
              <li>{translator.say('undo.added', { factor })}</li>
            ))}
          </ul>
          {user.delegated && <p class="hint">{translator.say('undo.changeElsewhere')}</p>}
          <form method="post" action={pageUrl(context, pending)}>
            {needsPassword(pending) && (
              <Field
                name="password"
                label={translator.say('field.password')}
                hint={translator.say('undo.passwordHint', values)}
                type="password"
                autocomplete="current-password"
                required
                autofocus
                isInvalid={alert !== undefined}
              />
            )}
            <button type="submit">{translator.say('undo.submit')}</button>
          </form>
          {mayKeep(pending) && (
            <PostButton action={pageUrl(context, pending)} fields={{ keep: 'true' }} look="quiet">
              {translator.say('undo.keep')}
            </PostButton>
          )}
          <p class="fine">{translator.say('undo.askAdmin')}</p>
        </>
      );
    });
  },

  async submit(context, pending, advance) {
    const { realm, request } = context;
    const checkpoint = await disputedCheckpoint(realm, realm.store, pending.user);
    if (!checkpoint) return 'refusal.onHold';
    if (formOf(request).has('keep') && mayKeep(pending)) {
      return advance(async (transaction, { user, progress }) => {
        await liftHold(realm, transaction, user, checkpoint);
        return { ...progress, link: undefined, dispute: undefined };
      });
    }
    if (!needsPassword(pending)) return undo(context, advance, checkpoint);

    const password = formOf(request).get('password')?.slice(0, MAX_PASSWORD_LENGTH) ?? '';
    const outcome = await guessCode(realm, pending.user, 'after-link', async (forgive) =>
      (await verifyPassword(realm, password, checkpoint.password, callerOf(context).hangUp))
        ? undo(context, advance, checkpoint, forgive)
        : 'wrong',
    );
    if (typeof outcome !== 'string') return outcome;
    return outcome === 'wrong' ? 'undo.wrongPassword' : 'common.throttled';
  },
};
