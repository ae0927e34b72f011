/** Format 2 did not always record who set what. This works it out as that release did, once and for all. */
import type { OldDeclarer, OldRealm, Resource } from './formats.js';
import { invented, mapRegister, shownIn } from './registers.js';
import type { Seals } from './seals.js';

type Named = { name: string }[];

/** The declaration that the realm's last `PUT` sent, without its template. */
interface Put {
  roles?: Named;
  groups?: Named;
  clients?: Record<string, { roles?: Named }>;
  clientScopes?: object;
  identityProviders?: object;
  webhooks?: object;
  delegate?: object;
}

function* idsIn(put: Put): Generator<string> {
  for (const kind of ['clients', 'clientScopes', 'identityProviders', 'webhooks'] as const) {
    for (const name of Object.keys(put[kind] ?? {})) yield `${kind}/${name}`;
  }
  if (put.delegate) yield 'delegate/delegate';
  for (const { name } of put.roles ?? []) yield `roles/${name}`;
  for (const [client, { roles = [] }] of Object.entries(put.clients ?? {})) {
    for (const { name } of roles) yield `roles/${client}:${name}`;
  }
  for (const { name } of put.groups ?? []) {
    const parts = name.split('/');
    for (const end of parts.keys()) yield `groups/${parts.slice(0, end + 1).join('/')}`;
  }
}

export class Origins {
  readonly isInFile: boolean;
  /** Whether the API made the realm from a template. */
  readonly hasTemplate: boolean;
  /**
   * The layer for what a role or a group has without a declaration. In an imported realm, the API's part of that cannot
   * be told from the import's. Both outlasted every declaration, as only an imported layer does.
   */
  readonly undeclaredLayer: 'imported' | 'edited';
  readonly #inPut: Set<string>;

  constructor(realm: OldRealm, seals: Seals) {
    const source = shownIn(realm.source);
    this.isInFile = source?.by === 'file';
    this.hasTemplate = source?.by === 'api' && shownIn(realm.declared)?.template !== undefined;
    this.undeclaredLayer = shownIn(realm.base) ? 'imported' : 'edited';
    this.#inPut = new Set(idsIn((source?.by === 'api' && seals.declaration(source.sealed)) || {}));
  }

  /** For what lay in the declared layer of the realm's own record. */
  declarerOfPart(kind: string, name: string): 'file' | 'template' | 'put' | undefined {
    if (this.isInFile) return 'file';
    if (this.hasTemplate) return 'template';
    return this.#isInPut(kind, name) ? 'put' : undefined;
  }

  #isInPut(kind: string, name: string): boolean {
    return this.#inPut.has(`${kind}/${name}`);
  }

  /**
   * Only the file has the templates. So whatever may come from one is protected as the template's, until the file is next
   * applied and tells the two apart.
   */
  orTemplate(declaredBy: Resource['declaredBy'], old: OldDeclarer | undefined): Resource['declaredBy'] {
    return this.hasTemplate && shownIn(old) === 'api' ? invented('template', old) : declaredBy;
  }

  declaredBy(kind: string, name: string, old: OldDeclarer | undefined): Resource['declaredBy'] {
    if (this.#isInPut(kind, name)) return invented('put', old);
    return mapRegister(old, (declarer) => (declarer === 'file' ? declarer : null));
  }
}
