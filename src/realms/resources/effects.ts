import type { Change } from './changes.js';
import type { Layers, Resource } from './resource.js';
import type { Resources } from './resources.js';

export interface Writing<Settings> {
  resources: Resources;
  name: string;
  before: Resource<Settings> | undefined;
  change: Change<Settings>;
}

export interface Effects<Settings> {
  /** Gives the layers as they are to be stored. One that it leaves alone must be the same object. */
  adjust?(writing: Writing<Settings>, layers: Layers<Settings>): Layers<Settings>;
  afterWrite?(resources: Resources, before: Resource<Settings> | undefined, after: Resource<Settings>): Promise<void>;
  afterDelete?(resources: Resources, resource: Resource<Settings>): Promise<void>;
}
