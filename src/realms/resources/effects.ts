import type { Change } from './layer-changes.js';
import type { Layers, Resource } from './open-resource.js';
import type { Resources } from './resources.js';

export interface PendingWrite<Settings> {
  resources: Resources;
  name: string;
  before: Resource<Settings> | undefined;
  change: Change<Settings>;
}

export interface Effects<Settings> {
  /** Gives the layers as they are to be stored. One that it leaves alone must be the same object. */
  adjust?(pending: PendingWrite<Settings>, layers: Layers<Settings>): Promise<Layers<Settings>>;
  afterWrite?(resources: Resources, before: Resource<Settings> | undefined, after: Resource<Settings>): Promise<void>;
  afterDelete?(resources: Resources, resource: Resource<Settings>): Promise<void>;
}
