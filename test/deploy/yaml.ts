import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

/** Whatever a YAML file holds. */
export type Yaml = ReturnType<typeof parse>;

export function readYaml(file: string): Yaml {
  return parse(readFileSync(file, 'utf8'), { merge: true });
}
