import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments, stringify } from 'yaml';
import { readYaml, type Yaml } from '../../deploy/yaml.js';
import { temporaryFolder } from '../../support/cleanup.js';
import { installed } from '../support/installed.js';

export function exampleValues(site: 'gcp' | 'azure'): Yaml[] {
  return ['common', site].map((name) => readYaml(`deploy/helm/examples/${name}.yaml`));
}

/** Runs Helm on the chart, with a values file for each of `values`. Its empty home names no cluster. */
export function helm(args: string[], values: Yaml[]): string {
  const home = temporaryFolder();
  const files = values.map((content, index) => {
    const file = join(home, `values-${index}.yaml`);
    writeFileSync(file, stringify(content));
    return `--values=${file}`;
  });
  const all = [...args, 'deploy/helm/ballast', '--namespace=ballast', ...files];
  return execFileSync(installed('helm'), all, { env: { HOME: home }, encoding: 'utf8', stdio: 'pipe' });
}

/** What Helm makes of the chart and some values, under the name `ballast`. */
export class Release {
  readonly #objects: Yaml[];

  constructor(
    private readonly values: Yaml[],
    { isInstall = true } = {},
  ) {
    const manifest = helm(['template', 'ballast', `--is-upgrade=${!isInstall}`], values);
    const documents = [...parseAllDocuments(manifest)];
    for (const { errors } of documents) if (errors.length > 0) throw errors[0];
    this.#objects = documents.map((document) => document.toJS()).filter(Boolean);
  }

  get notes(): string {
    return JSON.parse(helm(['install', 'ballast', '--dry-run=client', '--output=json'], this.values)).info.notes;
  }

  all(...kinds: string[]): Yaml[] {
    return this.#objects.filter(({ kind }) => kinds.length === 0 || kinds.includes(kind));
  }

  get(kind: string, name: string): Yaml {
    const found = this.all(kind).find(({ metadata }) => metadata.name === name);
    if (!found) throw new Error(`the release has no ${kind} ${name}`);
    return found;
  }

  /** The template of each kind of pod, by its component. */
  get pods(): Record<string, Yaml> {
    const templates = this.all('Deployment', 'StatefulSet', 'Job').map(({ spec }) => spec.template);
    return Object.fromEntries(templates.map((pod) => [pod.metadata.labels['app.kubernetes.io/component'], pod]));
  }

  /** The components whose pods have these labels. */
  selected(labels: Record<string, string>): string[] {
    const matches = ({ metadata }: Yaml): boolean =>
      Object.entries(labels).every(([name, value]) => metadata.labels[name] === value);
    return Object.keys(this.pods).filter((component) => matches(this.pods[component]));
  }

  /** Each container of a pod, in the order in which they run, with the file that it finds in `folder`. */
  containers(component: string, folder: string): Yaml[] {
    const { initContainers = [], containers, volumes } = this.pods[component].spec;
    return [...initContainers, ...containers].map((container) => {
      const mount = container.volumeMounts.find(({ mountPath }: Yaml) => mountPath === folder);
      const { name, items = [] } = volumes.find(({ name }: Yaml) => name === mount.name).configMap;
      const key = items.find(({ path }: Yaml) => path === 'ballast.yaml')?.key ?? 'ballast.yaml';
      return { ...container, config: this.get('ConfigMap', name).data[key] };
    });
  }
}
