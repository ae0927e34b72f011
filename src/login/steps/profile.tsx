/** The steps that ask for a user's name, and for their consent to the realm's terms. */
import { SECOND } from '../../config/values.js';
import { formOf } from '../../http/form.js';
import { changeUser } from '../../realms/users/users.js';
import { Links, NameFields, PostButton } from '../controls.js';
import { readNames } from '../names.js';
import { show } from '../show.js';
import { actionStep, finished, isLocalUser } from './action-step.js';
import { Cancel, mayCancel, pageUrl } from './step-page.js';

export const profileStep = actionStep({
  name: 'UPDATE_PROFILE',
  accountPath: 'name',
  isHarmless: true,
  appliesTo: isLocalUser,
  isOffered: (realm) => realm.settings.accounts.editProfile,

  show(context, pending, alert) {
    const form = formOf(context.request);
    const { firstName, lastName } = pending.user;
    return show(context, { title: 'profile.title', alert }, (translator) => (
      <>
        <form method="post" action={pageUrl(context, pending)}>
          <NameFields
            translator={translator}
            firstName={form.get('firstName') ?? firstName}
            lastName={form.get('lastName') ?? lastName}
            required={!mayCancel(pending)}
          />
          <button type="submit">{translator.say('common.save')}</button>
        </form>
        <Cancel context={context} pending={pending} translator={translator} />
      </>
    ));
  },

  async submit(context, pending, advance) {
    const names = readNames(formOf(context.request));
    if (!names) return 'field.nameInvalid';
    const { firstName = null, lastName = null } = names;
    if (!mayCancel(pending) && !(firstName && lastName)) return 'profile.incomplete';
    return advance(async (transaction, { user, progress }) => {
      await changeUser(context.realm, transaction, user, { firstName, lastName });
      return finished(transaction, progress, 'UPDATE_PROFILE');
    });
  },
});

export const termsStep = actionStep({
  name: 'TERMS_AND_CONDITIONS',
  isHarmless: true,

  show: (context, pending) =>
    show(context, { title: 'terms.title', intro: 'terms.text' }, (translator) => (
      <>
        <Links to={[[context.realm.settings.accounts.termsUrl as string, translator.say('terms.read')]]} />
        <PostButton action={pageUrl(context, pending)}>{translator.say('terms.accept')}</PostButton>
        <Cancel context={context} pending={pending} translator={translator} />
      </>
    )),

  submit: (context, _, advance) =>
    advance(async (transaction, { user, progress }) => {
      // The attribute in which Keycloak records the time.
      const attributes = { terms_and_conditions: [String(Math.floor(transaction.now / SECOND))] };
      await changeUser(context.realm, transaction, user, { attributes });
      return finished(transaction, progress, 'TERMS_AND_CONDITIONS');
    }),
});
