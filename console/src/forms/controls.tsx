/** The control for one value. Each keeps its own text as typed, and reports what that text means. */
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Schema } from './schema.js';

/** A text that may be longer is a certificate or a document, with lines of its own. */
const MAX_LINE_LENGTH = 8192;

export interface ControlProps {
  name: string;
  schema: Schema;
  value: unknown;
  onChange(value: unknown): void;
  attributes: { id: string; required: boolean; 'aria-invalid': boolean; 'aria-describedby': string };
}

function hintOf({ default: fallback }: Schema): string | undefined {
  return fallback === undefined || typeof fallback === 'object' ? undefined : String(fallback);
}

function Select({ schema, value, onChange, attributes }: ControlProps): JSX.Element {
  const options: unknown[] = schema.enum ?? [true, false];
  const textOf = (option: unknown): string => (typeof option === 'boolean' ? (option ? 'Yes' : 'No') : String(option));
  const unset = attributes.required
    ? 'Choose…'
    : `Default${schema.default === undefined ? '' : ` (${textOf(schema.default)})`}`;
  return (
    <select
      {...attributes}
      value={String(value ?? '')}
      onChange={({ currentTarget }) => onChange(options.find((option) => String(option) === currentTarget.value))}
    >
      <option value="">{unset}</option>
      {options.map((option) => (
        <option key={String(option)} value={String(option)}>
          {textOf(option)}
        </option>
      ))}
    </select>
  );
}

function Line({ name, schema, value, onChange, attributes }: ControlProps): JSX.Element {
  const [text, setText] = useState(String(value ?? ''));
  const isSecret = /(password|secret)$/i.test(name);
  function type(typed: string): void {
    setText(typed);
    // Text that is no number goes to the API as it is, which says what is wrong with it.
    const isNumber = schema.type !== 'string' && /^-?\d+(\.\d+)?$/.test(typed.trim());
    onChange(isNumber ? Number(typed) : typed || undefined);
  }
  const common = {
    ...attributes,
    value: text,
    placeholder: hintOf(schema),
    spellcheck: false,
    onInput: ({ currentTarget }: { currentTarget: HTMLInputElement }) => type(currentTarget.value),
  };
  return isSecret ? (
    <input {...common} type="password" autocomplete="new-password" />
  ) : (
    <input {...common} type="text" autocomplete="off" autocapitalize="off" />
  );
}

/** How the text of a box and its value are turned into each other. */
interface Notation {
  placeholder?: string;
  write(value: unknown): string;
  /** Throws if the text means nothing. @param first The text that the box began with. */
  read(text: string, first: string): unknown;
}

const PLAIN: Notation = { write: String, read: (text) => text };
const LINES: Notation = {
  placeholder: 'One on each line',
  write: (value) => [value].flat().join('\n'),
  read(text, first) {
    // A line that was there stays as it is: the group "Sales " is not the group "Sales".
    const had = new Set(first.split('\n'));
    return text.split('\n').flatMap((line) => (had.has(line) ? line : line.trim()) || []);
  },
};
const JSON_TEXT: Notation = {
  placeholder: 'JSON',
  write: (value) => JSON.stringify(value, null, 2).replace(/^(\{\}|\[\])$/, ''),
  read: (text) => JSON.parse(text),
};

function Box({ value, onChange, attributes, notation }: ControlProps & { notation: Notation }): JSX.Element {
  const [first] = useState(value === undefined ? '' : notation.write(value));
  const [text, setText] = useState(first);
  function type(box: HTMLTextAreaElement): void {
    setText(box.value);
    try {
      onChange(box.value.trim() === '' ? undefined : notation.read(box.value, first));
      box.setCustomValidity('');
    } catch {
      box.setCustomValidity('This is not valid JSON.');
    }
  }
  return (
    <textarea
      {...attributes}
      value={text}
      rows={Math.min(12, Math.max(2, text.split('\n').length))}
      placeholder={notation.placeholder}
      spellcheck={false}
      onInput={({ currentTarget }) => type(currentTarget)}
    />
  );
}

function isLine({ type, maxLength = 0 }: Schema): boolean {
  return type === 'integer' || type === 'number' || (type === 'string' && maxLength <= MAX_LINE_LENGTH);
}

export function Control(props: ControlProps): JSX.Element {
  const { schema } = props;
  if (schema.enum || schema.type === 'boolean') return <Select {...props} />;
  if (isLine(schema)) return <Line {...props} />;
  if (schema.type === 'string') return <Box {...props} notation={PLAIN} />;
  return <Box {...props} notation={schema.items?.type === 'string' && isLine(schema.items) ? LINES : JSON_TEXT} />;
}
