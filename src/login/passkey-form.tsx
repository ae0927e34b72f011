import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { ComponentChildren, VNode } from 'preact';
import type { Phrase } from '../wording/en.js';
import type { Translator } from '../wording/translator.js';

// The package ships this bundle for pages, and does not list it among its exports.
const LIBRARY = readFileSync(
  join(createRequire(import.meta.url).resolve('@simplewebauthn/browser'), '../../dist/bundle/index.umd.min.js'),
  'utf8',
);

/** Shows the form, asks the browser when it is submitted, and offers passkeys in the username field's autofill. */
const DRIVER = `{
  const webAuthn = SimpleWebAuthnBrowser;
  const form = document.querySelector('[data-passkey]');
  const optionsJSON = JSON.parse(form.dataset.passkey);
  const send = (answer) => {
    form.elements.passkey.value = JSON.stringify(answer);
    form.submit();
  };
  const offerAutofill = async () => {
    if (!document.querySelector('[autocomplete~=webauthn]') || !(await webAuthn.browserSupportsWebAuthnAutofill())) return;
    webAuthn.startAuthentication({ optionsJSON, useBrowserAutofill: true }).then(send, () => {});
  };
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    const ask = optionsJSON.user ? webAuthn.startRegistration : webAuthn.startAuthentication;
    ask({ optionsJSON }).then(send, ({ name }) => {
      const [cancelled, held] = form.querySelectorAll('.alert');
      held.hidden = name !== 'InvalidStateError';
      cancelled.hidden = !held.hidden;
      offerAutofill();
    });
  });
  if (webAuthn.browserSupportsWebAuthn()) {
    form.hidden = false;
    document.querySelector('[data-no-passkeys]')?.remove();
    document.querySelector('[data-passkey] [autofocus]')?.focus();
    offerAutofill();
  }
}`;

export const PASSKEY_SCRIPTS = [LIBRARY, DRIVER];

/** It needs `PASSKEY_SCRIPTS` on its page, and stays hidden in a browser that has no passkeys. */
export function PasskeyForm(props: {
  translator: Translator;
  action: string;
  options: object;
  button: Phrase;
  /** Whether it stands below another form, as the second choice. */
  isAlternative?: boolean;
  children?: ComponentChildren;
}): VNode {
  const { translator, action, options, button, isAlternative, children } = props;
  return (
    <>
      {!isAlternative && (
        <p class="alert" data-no-passkeys>
          {translator.say('passkey.needsScript')}
        </p>
      )}
      <form method="post" action={action} data-passkey={JSON.stringify(options)} hidden>
        <input type="hidden" name="passkey" />
        {children}
        {isAlternative && <p class="or">{translator.say('common.or')}</p>}
        <button type="submit" class={isAlternative ? 'quiet' : undefined} autofocus={!isAlternative}>
          {translator.say(button)}
        </button>
        {[translator.say('passkey.cancelled'), translator.say('passkey.held')].map((text) => (
          <p class="alert" role="alert" hidden>
            {text}
          </p>
        ))}
      </form>
    </>
  );
}
