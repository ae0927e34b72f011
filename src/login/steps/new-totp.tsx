/** The page that sets up an authenticator app. */
import type { VNode } from 'preact';
import { encode } from 'uqr';
import { label } from '../../config/values.js';
import { formOf } from '../../http/form.js';
import { MAX_FACTORS } from '../../realms/credentials/factors.js';
import { sealTotp, stepOfCode, totpSetup, USUAL_TOTP } from '../../realms/credentials/totp.js';
import { Field } from '../controls.js';
import { advance, type Pending } from '../pending-login.js';
import type { RequestContext } from '../request-context.js';
import { show } from '../show.js';
import { enrol, OtherChoice, unlessFull } from './new-factor.js';
import { ONE_TIME_CODE } from './second-factor.js';
import { Cancel, pageUrl, type StepPage } from './step-page.js';

/** RFC 4226 recommends 160 bits. */
const SEED_BYTES = 20;
const MAX_LABEL_LENGTH = 40;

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

export const totpPage: StepPage = unlessFull('totp', {
  show(context, pending, alert) {
    const { uri, key } = totpSetup(context.realm, pending.user, seedOf(context, pending));
    return show(
      context,
      { title: 'totp.title', intro: 'totp.text', alert, values: { max: MAX_FACTORS.totp } },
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
          <OtherChoice context={context} pending={pending} />
          <Cancel context={context} pending={pending} translator={translator} />
        </>
      ),
    );
  },

  async submit(context, pending) {
    const { realm, request } = context;
    const credential = sealTotp(realm.masterKey, realm.name, seedOf(context, pending), USUAL_TOTP);
    const counter = stepOfCode(realm, credential, formOf(request).get('code') ?? '');
    if (counter === undefined) return 'factor.wrongCode';
    return advance(context, pending, (transaction, current) =>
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
