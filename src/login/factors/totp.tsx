/** An authenticator app's pages: the form for its code, and its setup. */
import type { VNode } from 'preact';
import { encode } from 'uqr';
import { label } from '../../config/values.js';
import { formOf } from '../../http/form.js';
import { withSecondFactor } from '../../realms/credentials/assurance.js';
import { sealTotp, spendTotp, stepOfCode, totpRules, totpSetup, USUAL_TOTP } from '../../realms/credentials/totp.js';
import { AS_TYPED, Field } from '../controls.js';
import type { RequestContext } from '../request-context.js';
import { show } from '../show.js';
import { actionStep } from '../steps/action-step.js';
import type { Pending } from '../steps/step.js';
import { pageUrl } from '../steps/step-page.js';
import { CodeForm } from './code-form.js';
import type { FactorPages } from './factor-pages.js';
import { enrol, setupPage } from './setup-page.js';

/** RFC 4226 recommends 160 bits. */
const SEED_BYTES = 20;
const MAX_LABEL_LENGTH = 40;

const ONE_TIME_CODE = {
  ...AS_TYPED,
  name: 'code',
  class: 'code',
  inputmode: 'numeric',
  autocomplete: 'one-time-code',
} as const;

/** The same throughout one login, since a phone may reload the page while its user is in the other app. */
function seedOf({ realm }: RequestContext, { id }: Pending): Buffer {
  return Buffer.from(realm.masterKey.mac('totp enrolment', id), 'base64url').subarray(0, SEED_BYTES);
}

/** What the user calls the app, such as "Work phone". */
function labelOf({ request }: RequestContext): string | undefined {
  return label.safeParse(formOf(request).get('label')?.trim().slice(0, MAX_LABEL_LENGTH)).data || undefined;
}

function QrCode({ text, label }: { text: string; label: string }): VNode {
  const { size, data } = encode(text, { ecc: 'M', border: 4 });
  const squares = data.flatMap((row, y) => row.map((isDark, x) => (isDark ? `M${x} ${y}h1v1h-1z` : '')));
  return (
    <svg class="qr" viewBox={`0 0 ${size} ${size}`} role="img" aria-label={label} shape-rendering="crispEdges">
      <path d={squares.join('')} />
    </svg>
  );
}

const setup = setupPage({
  rules: totpRules,
  title: 'totp.title',
  action: 'CONFIGURE_TOTP',

  show(context, pending, alert, footer) {
    const { uri, key } = totpSetup(context.realm, pending.user, seedOf(context, pending));
    return show(
      context,
      { title: 'totp.title', intro: 'totp.text', alert, values: { max: totpRules.max } },
      (translator) => (
        <>
          <QrCode text={uri} label={translator.say('totp.qr')} />
          <p class="hint">
            {translator.say('totp.manual')} <code class="key">{key.replace(/.{4}(?!$)/g, '$& ')}</code>
          </p>
          <form method="post" action={pageUrl(context, pending)}>
            <Field {...ONE_TIME_CODE} label={translator.say('factor.code')} isInvalid={alert !== undefined} />
            <Field
              name="label"
              label={translator.say('totp.label')}
              type="text"
              maxlength={MAX_LABEL_LENGTH}
              autocomplete="off"
              value={labelOf(context)}
            />
            <button type="submit">{translator.say('factor.submit')}</button>
          </form>
          {footer}
        </>
      ),
    );
  },

  async submit(context, pending, advance) {
    const { realm, request } = context;
    const credential = sealTotp(realm.masterKey, realm.name, seedOf(context, pending), USUAL_TOTP);
    const counter = stepOfCode(realm, credential, formOf(request).get('code') ?? '');
    if (counter === undefined) return 'factor.wrongCode';
    return advance((transaction, current) =>
      enrol(
        context,
        transaction,
        current,
        { factor: { credential, counter, label: labelOf(context) }, method: 'otp' },
        'CONFIGURE_TOTP',
      ),
    );
  },
});

export const newTotpStep = actionStep({ name: 'CONFIGURE_TOTP', accountPath: 'authenticator', ...setup });

export const totpPages: FactorPages = {
  challenge: {
    intro: 'factor.codeText',
    link: 'factor.useCode',
    Form: (props) => <CodeForm {...props} field={ONE_TIME_CODE} label="factor.code" />,
    async check({ realm, request }, transaction, { user, progress }) {
      const isRight = await spendTotp(realm, transaction, user, formOf(request).get('code') ?? '');
      return isRight ? withSecondFactor(progress, 'otp') : 'wrong';
    },
    ifWrong: { alert: 'factor.wrongCode', refusal: 'wrong_code' },
  },
  setup: {
    page: setup,
    choice: { title: 'enrol.totp', text: 'enrol.totpText' },
    button: { label: 'account.addTotp', step: newTotpStep },
  },
};
