import type { ComponentChildren, InputHTMLAttributes, VNode } from 'preact';
import { MAX_NAME_LENGTH } from '../config/values.js';
import type { Translator } from '../wording/translator.js';

type FieldProps = InputHTMLAttributes & {
  name: string;
  label: string;
  hint?: string;
  /** Whether the page's alert is about what was typed here. */
  isInvalid?: boolean | undefined;
};

export function Field({ label, hint, isInvalid, ...input }: FieldProps): VNode {
  const described = [isInvalid && 'alert', hint && `${input.name}-hint`].filter(Boolean).join(' ');
  return (
    <>
      <label for={input.name}>{label}</label>
      <input
        id={input.name}
        aria-describedby={described || undefined}
        aria-invalid={isInvalid || undefined}
        {...input}
      />
      {hint && (
        <p id={`${input.name}-hint`} class="hint">
          {hint}
        </p>
      )}
    </>
  );
}

/** For text that a phone must neither capitalise nor correct. */
export const AS_TYPED = { type: 'text', autocapitalize: 'none', spellcheck: false, required: true } as const;

/** Browsers' own check of `type="email"` refuses addresses with letters outside ASCII. */
export const ADDRESS = {
  ...AS_TYPED,
  name: 'email',
  inputmode: 'email',
  autocomplete: 'email',
  autofocus: true,
} as const;

export function NameFields(props: {
  translator: Translator;
  firstName?: string | undefined;
  lastName?: string | undefined;
  required?: boolean;
}): VNode {
  const { translator, firstName, lastName, required } = props;
  const shared = { type: 'text', maxlength: MAX_NAME_LENGTH, required } as const;
  return (
    <>
      <Field
        name="firstName"
        label={translator.say('field.firstName')}
        value={firstName}
        autocomplete="given-name"
        autofocus
        {...shared}
      />
      <Field
        name="lastName"
        label={translator.say('field.lastName')}
        value={lastName}
        autocomplete="family-name"
        {...shared}
      />
    </>
  );
}

export function Checkbox(props: { name: string; label: string; hidden?: boolean; checked?: boolean }): VNode {
  const { name, label, hidden, checked } = props;
  return (
    <label class="check" hidden={hidden}>
      <input type="checkbox" name={name} checked={checked} />
      {label}
    </label>
  );
}

/** A form that is one button. */
export function PostButton(props: {
  action: string;
  fields?: Record<string, string>;
  look?: 'quiet' | 'danger';
  describedBy?: string;
  children: ComponentChildren;
}): VNode {
  return (
    <form method="post" action={props.action}>
      {Object.entries(props.fields ?? {}).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      <button type="submit" class={props.look} aria-describedby={props.describedBy}>
        {props.children}
      </button>
    </form>
  );
}

export type TextLink = [href: string, text: string];

/** The links below a page's form. */
export function Links({ to }: { to: (TextLink | false | undefined)[] }): VNode | null {
  const links = to.filter((link) => Array.isArray(link));
  if (links.length === 0) return null;
  return (
    <ul class="links">
      {links.map(([href, text]) => (
        <li>
          <a href={href}>{text}</a>
        </li>
      ))}
    </ul>
  );
}
