/** The form in a dialog, for any route that takes a body. */
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Method, messageOf, Problem, read, type Versioned, write } from '../api/client.js';
import { DialogButtons, presentDialog, showFailure } from '../ui/dialog.js';
import { Differences } from '../ui/differences.js';
import { Notice } from '../ui/parts.js';
import { Loading } from '../ui/states.js';
import { toast } from '../ui/toast.js';
import { FieldList, isAbout } from './fields.js';
import { bodySchemaOf, patchOf, type Schema, shapeOf, writable } from './schema.js';
import { type Difference, differences, type Fields, nullsIn, rebase } from './values.js';

export interface FormProps<Reply> {
  method: Method;
  /** With `named`, the address of the list, to which the name is added. */
  address: string;
  /** Reads the address first, and writes only if nobody else has meanwhile. */
  edits?: boolean;
  /** A field of the form's own, for a PUT that makes something. `key` is its name in the route's path. */
  named?: { key: string; description: string };
  /** For a PUT that must not replace anything. It goes without saying if `named` is set. */
  isNew?: boolean;
  /** What the form begins with, given the record as it has just been read. The page's own copy may be older. */
  initial?(current: Fields): Fields;
  /** For a PATCH: a field that is sent along with another, since the route would otherwise reset it. */
  sendsWith?: Record<string, string>;
  /** The fields in plain view, besides the required ones. The rest are folded away. Left out: all are in view. */
  first?: string[];
  /** The fields that are offered. Left out: all but `without`. */
  only?: string[];
  without?: string[];
  /** Fields that this form requires, though the route does not. */
  needs?: string[];
  /** Values to choose among, by field. */
  choices?: Record<string, string[]>;
  intro?: ComponentChildren;
  submit: string;
  done: string;
  onDone?(reply: Reply, sent: Fields): void;
}

interface Start {
  schema: Schema;
  base: Versioned<Fields>;
}

type Outcome = { problem: Problem } | { theirs: Difference[] } | undefined;

/** What a PUT replaces comes as `settings`, with null for each secret. In anything else a null is an empty field. */
async function readFields(method: Method, address: string): Promise<Versioned<Fields>> {
  const { value, etag } = await read<Fields>(address);
  if (method === 'PUT') return { value: value.settings as Fields, etag };
  return { value: Object.fromEntries(Object.entries(value).filter(([, part]) => part !== null)), etag };
}

/** A PUT that left a secret out would remove it. */
function requireSecrets(body: Fields): void {
  const faults = nullsIn(body).map((field) => ({ field, detail: 'is missing' }));
  if (faults.length > 0) throw new Problem(400, 'Enter the secrets again.', faults);
}

function layoutOf(
  schema: Schema,
  draft: Fields,
  props: FormProps<never>,
): { shape: Schema; first: string[]; more: string[] } {
  const { named, only, without = [], needs = [], choices = {} } = props;
  const found = shapeOf(schema, draft);
  const properties = { ...found.properties };
  for (const [name, values] of Object.entries(choices)) properties[name] = { ...properties[name], enum: values };
  if (named) properties[named.key] = { type: 'string', description: named.description };
  const required = [...(named ? [named.key] : []), ...needs, ...(found.required ?? [])];
  const offered = (only ?? Object.keys(properties)).filter((name) => name in properties && !without.includes(name));
  const first = [
    ...new Set([...required.filter((name) => !props.first?.includes(name)), ...(props.first ?? offered)]),
  ].filter((name) => offered.includes(name));
  return { shape: { properties, required }, first, more: offered.filter((name) => !first.includes(name)) };
}

function Report({ outcome, shown }: { outcome: NonNullable<Outcome>; shown: string[] }): JSX.Element {
  if ('theirs' in outcome) {
    return (
      <Notice tone="bad">
        <p>
          <strong>Someone else changed this while you were editing, so nothing was saved.</strong> The form now has
          their changes together with yours. Check it, and save again.
        </p>
        {outcome.theirs.length > 0 && <Differences of={outcome.theirs} />}
      </Notice>
    );
  }
  const { message, faults } = outcome.problem;
  const areAllMarked = faults.length > 0 && faults.every((fault) => shown.some((name) => isAbout(fault, name)));
  return <Notice tone="bad">{areAllMarked ? 'Nothing was saved. Correct what is marked.' : message}</Notice>;
}

function Draft<Reply>(props: FormProps<Reply> & Start): JSX.Element {
  const { method, address, edits, named, schema } = props;
  const [base, setBase] = useState(props.base);
  const [draft, setDraft] = useState({ ...base.value, ...props.initial?.(base.value) });
  const [outcome, setOutcome] = useState<Outcome>(undefined);
  const [isSaving, setSaving] = useState(false);
  const form = useRef<HTMLFormElement>(null);
  const folded = useRef<HTMLDetailsElement>(null);
  const unfold = (): void => folded.current?.setAttribute('open', '');

  useLayoutEffect(() => {
    if (folded.current?.querySelector('.fault')) unfold();
    const wanted = outcome ? '[aria-invalid=true]' : 'input, select, textarea';
    (form.current?.querySelector<HTMLElement>(wanted) ?? form.current?.querySelector<HTMLElement>('.report'))?.focus();
  }, [outcome]);

  async function catchUp(): Promise<void> {
    const latest = await readFields(method, address);
    setOutcome({ theirs: differences(base.value, latest.value) });
    setDraft((typed) => rebase(base.value, typed, latest.value) as Fields);
    setBase(latest);
  }

  async function send(): Promise<void> {
    const body = method === 'PATCH' ? patchOf(schema, base.value, draft) : writable(schema, draft);
    if (method === 'PUT') requireSecrets(body);
    for (const [changed, companion] of Object.entries(props.sendsWith ?? {})) {
      if (body[changed]) body[companion] = draft[companion];
    }
    const target = named ? `${address}/${encodeURIComponent(String(draft[named.key]).trim())}` : address;
    const dialog = presentDialog();
    try {
      const reply = await write<Reply>(method, target, {
        body,
        etag: base.etag,
        isNew: props.isNew ?? named !== undefined,
      });
      props.onDone?.(reply, draft);
      await dialog.close();
      toast(props.done);
    } catch (error) {
      if (!dialog.isOpen()) return showFailure(`${dialog.title}: that did not work`, messageOf(error));
      if (!(error instanceof Problem && error.status === 412)) throw error;
      if (edits) return catchUp();
      throw named ? new Problem(412, error.message, [{ field: named.key, detail: 'is taken' }]) : error;
    }
  }

  async function save(event: Event): Promise<void> {
    event.preventDefault();
    if (isSaving) return;
    setSaving(true);
    await send().catch((error) =>
      setOutcome({ problem: error instanceof Problem ? error : new Problem(0, messageOf(error)) }),
    );
    setSaving(false);
  }

  const { shape, first, more } = layoutOf(schema, draft, props);
  const faults = outcome && 'problem' in outcome ? outcome.problem.faults : [];
  const list = { schema: shape, value: draft, faults, onChange: setDraft };
  // The controls hold their own text, so the key makes new ones for a new version.
  return (
    <form ref={form} onSubmit={save}>
      {props.intro && <p>{props.intro}</p>}
      {outcome && (
        <div class="report" tabIndex={-1}>
          <Report outcome={outcome} shown={[...first, ...more]} />
        </div>
      )}
      <FieldList key={`first ${base.etag}`} names={first} {...list} />
      {more.length > 0 && (
        <details ref={folded} onInvalidCapture={unfold}>
          <summary>More settings</summary>
          <div class="folded">
            <FieldList key={base.etag} names={more} {...list} />
          </div>
        </details>
      )}
      <DialogButtons>
        <button type="submit" class="primary" aria-disabled={isSaving}>
          {props.submit}
        </button>
      </DialogButtons>
    </form>
  );
}

export function Form<Reply>(props: FormProps<Reply>): JSX.Element {
  const { method, address, edits } = props;
  const isNamed = props.named !== undefined;
  const [start, setStart] = useState<Start | { failure: string } | undefined>(undefined);
  useEffect(() => {
    Promise.all([
      bodySchemaOf(method, isNamed ? `${address}/` : address),
      edits ? readFields(method, address) : { value: {}, etag: undefined },
    ]).then(
      ([schema, base]) => setStart({ schema, base }),
      (error) => setStart({ failure: messageOf(error) }),
    );
  }, [method, address, edits, isNamed]);

  if (start && 'schema' in start) return <Draft {...props} {...start} />;
  return (
    <>
      {start ? <Notice tone="bad">{start.failure}</Notice> : <Loading />}
      <DialogButtons />
    </>
  );
}
