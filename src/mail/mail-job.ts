import { isPlainMailbox } from '../config/mail.js';
import { DAY, MINUTE } from '../config/values.js';
import { openLetter } from '../realms/mailing/outbox.js';
import type { Realms } from '../realms/registry/realms.js';
import { type JobPolicy, type JobType, PermanentError } from '../store/jobs/job-type.js';

const MAX_BACK_OFF = 10 * MINUTE;
/** RFC 5321, 4.5.4.1 asks a sender to keep trying for four or five days. */
const KEEP_TRYING = 4 * DAY;
/** The attempts that pass before the wait has doubled up to its cap. */
const EARLY_ATTEMPTS = 10;

export const MAIL_POLICY: JobPolicy = {
  maxRunning: 200,
  // Few, because an urgent mail waits for one of these to end, and servers limit a client's connections.
  maxRunningPerRealm: 4,
  maxAttempts: EARLY_ATTEMPTS + KEEP_TRYING / MAX_BACK_OFF,
  maxBackOff: MAX_BACK_OFF,
};

/** The job that sends one letter, with the realm's settings as they are when it goes out. */
export function mailJob(realms: Realms): JobType {
  return {
    ...MAIL_POLICY,
    async run({ realm: name, id, payload, signal }) {
      const realm = await realms.getEnabled(name);
      if (!realm.mail) throw new Error('the realm has no mail server');
      const letter = openLetter(realm, payload);
      if (!isPlainMailbox(letter.to)) throw new PermanentError("the recipient's address is not a plain mailbox");
      // A process that sends no mail never loads nodemailer.
      const [{ compose }, { send }] = await Promise.all([import('./compose.js'), import('./smtp.js')]);
      await send(realm.mail, await compose(realm, realm.mail, letter, id), signal);
    },
  };
}
