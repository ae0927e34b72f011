import type { Written } from '../../config/as-written.js';
import type { AnyDefinition } from '../../config/resources/definition.js';
import { mapSecrets } from '../../config/resources/paths.js';

/** Stands where a secret was. It is no string, so that escaping tells it from a value that only looks like one. */
export class Variable {
  constructor(readonly name: string) {}
}

/** Names the variables of one export. */
export class Variables {
  /** What each must hold, by name. */
  readonly meanings = new Map<string, string>();

  constructor(private readonly realm: string) {}

  /** A copy with a variable in place of each secret. @param place Where the resource stands in the realm. */
  hide(definition: AnyDefinition, settings: Written, place: string[]): Written {
    return mapSecrets(definition, settings, (path) => this.at(...place, ...path.map(String)));
  }

  /** @param path The key that it stands at. */
  at(...path: string[]): Variable {
    const words = [this.realm, ...path].join('_').replace(/([a-z])([A-Z])/g, '$1_$2');
    const stem = words
      .toUpperCase()
      .replace(/[^A-Z\d]+/g, '_')
      .replace(/^(?=\d)/, '_');
    let name = stem;
    for (let count = 2; this.meanings.has(name); count++) name = `${stem}_${count}`;
    this.meanings.set(name, path.join('.'));
    return new Variable(name);
  }
}
