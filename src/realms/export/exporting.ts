import { asWritten, isMap, type Written } from '../../config/as-written.js';
import type { AnyDefinition, ResourceDefinition } from '../../config/resources/definition.js';
import { groupResource } from '../../config/resources/group.js';
import { mapReferences, NOBODY } from '../../config/resources/paths.js';
import { roleResource } from '../../config/resources/role.js';
import { settingsResource } from '../../config/resources/settings.js';
import type { Realm } from '../realm.js';
import type { Resources } from '../resources/resources.js';
import { Variables } from './secrets.js';

/** What the parts of one export share. */
export class Exporting {
  /** The names of the roles and groups that the file will have. An import may have made others. */
  readonly roles = new Set<string>();
  readonly groups = new Set<string>();
  /** Each way in which the file differs from the realm. */
  readonly notes: string[] = [];
  readonly variables: Variables;
  /** A role that the file declares and nobody holds, once a rule needs one. */
  nobody: string | undefined;

  constructor(
    readonly realm: Realm,
    readonly resources: Resources,
  ) {
    this.variables = new Variables(realm.name);
  }

  readonly note = (text: string): void => void this.notes.push(text);

  /** A copy that treats whatever the file leaves out as deleted. */
  withKnownNames<Settings>(definition: ResourceDefinition<Settings>, settings: Settings): Settings {
    const known: Record<string, Set<string>> = { [roleResource.kind]: this.roles, [groupResource.kind]: this.groups };
    return mapReferences(definition, settings, ({ reference, name }) =>
      (known[reference.to]?.has(name) ?? true) ? name : undefined,
    );
  }

  /** One resource as the file writes it, with variables for its secrets. */
  write(definition: AnyDefinition, name: string, settings: object): Written {
    const { kind } = definition;
    const place = definition === settingsResource ? [] : definition.name ? [kind, name] : [kind];
    const written = asWritten(definition, this.withKnownNames(definition, settings));
    return this.variables.hide(definition, this.#withRoleForNobody(written) as Written, place);
  }

  #withRoleForNobody(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.#withRoleForNobody(item));
    if (!isMap(value)) return value === NOBODY ? this.#roleForNobody() : value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.#withRoleForNobody(item)]));
  }

  #roleForNobody(): string {
    if (this.nobody !== undefined) return this.nobody;
    this.nobody = 'nobody';
    for (let count = 2; this.roles.has(this.nobody); count++) this.nobody = `nobody-${count}`;
    this.note(
      `The role ${this.nobody} is new. It stands for roles that are gone, where naming none would let everyone in.`,
    );
    return this.nobody;
  }
}
