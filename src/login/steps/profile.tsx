/** The pages that ask for a user's name, and for their consent to the realm's terms. */
import { SECOND } from '../../config/values.js';
import { formOf } from '../../http/form.js';
import { changeUser } from '../../realms/users/users.js';
import { Links, NameFields, PostButton } from '../controls.js';
import { readNames } from '../names.js';
import { advance } from '../pending-login.js';
import { show } from '../show.js';
import { Cancel, finished, mayCancel, pageUrl, type StepPage } from './step-page.js';

export const profilePage: StepPage = {
  show(visit, pending, alert) {
    const form = formOf(visit.request);
    const { firstName, lastName } = pending.user;
    return show(visit, { title: 'profile.title', alert }, (voice) => (
      <>
        <form method="post" action={pageUrl(visit, pending)}>
          <NameFields
            voice={voice}
            firstName={form.get('firstName') ?? firstName}
            lastName={form.get('lastName') ?? lastName}
            required={!mayCancel(pending)}
          />
          <button type="submit">{voice.say('common.save')}</button>
        </form>
        <Cancel visit={visit} pending={pending} voice={voice} />
      </>
    ));
  },

  async submit(visit, pending) {
    const names = readNames(formOf(visit.request));
    if (!names) return 'field.nameInvalid';
    const { firstName = null, lastName = null } = names;
    if (!mayCancel(pending) && !(firstName && lastName)) return 'profile.incomplete';
    return advance(visit, pending, async (transaction, { user, progress }) => {
      await changeUser(visit.realm, transaction, user, { firstName, lastName });
      return finished(transaction, progress, 'UPDATE_PROFILE');
    });
  },
};

export const termsPage: StepPage = {
  show: (visit, pending) =>
    show(visit, { title: 'terms.title', intro: 'terms.text' }, (voice) => (
      <>
        <Links to={[[visit.realm.settings.accounts.termsUrl as string, voice.say('terms.read')]]} />
        <PostButton action={pageUrl(visit, pending)}>{voice.say('terms.accept')}</PostButton>
        <Cancel visit={visit} pending={pending} voice={voice} />
      </>
    )),

  submit: (visit, pending) =>
    advance(visit, pending, async (transaction, { user, progress }) => {
      // The attribute in which Keycloak records the time.
      const attributes = { terms_and_conditions: [String(Math.floor(transaction.now / SECOND))] };
      await changeUser(visit.realm, transaction, user, { attributes });
      return finished(transaction, progress, 'TERMS_AND_CONDITIONS');
    }),
};
