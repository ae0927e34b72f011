/**
 * A resource is one of the things that a realm is made of, such as a client or a role. Each kind is defined once, in this
 * folder, and everything else reads that definition. docs/architecture.md walks through one.
 */
import type { z } from 'zod';
import type { Path } from '../faults.js';
import type { Algorithm } from '../realm.js';

export type Refuse = (path: Path, message: string) => void;

/** Where one resource's settings name another. The name is stored as that resource's key, so it follows a rename. */
export interface Reference {
  /** A path to a name or to a list of names. A `*` stands for each item of a list. */
  at: string;
  /** The kind that it names. */
  to: string;
  /**
   * What becomes of a name whose resource is deleted. Left out: it is removed, and if it stands alone in an item of a
   * list, so is that item. The others are for places where having no name would loosen a rule.
   * - `nobody`: if no name is left, one that nothing can have stands in.
   * - `keep-name`: the name stays, and means whatever gets it next.
   */
  whenDeleted?: 'nobody' | 'keep-name';
  /** Set if the API may delete the resource although it is named here. */
  allowsDeletion?: true;
  /** Set if another key can switch this one off. The API may then delete the resource that is named here. */
  isUnused?(settings: never): boolean;
  /** Set if a name that no resource has is valid too. Such a name is stored as it is. */
  isOptional?: true;
  /** Set if only some resources of that kind may be named here. */
  only?: { noun: string; accepts(settings: never): boolean };
}

/** A part of the settings that the API, an export, a diff and an event never show. */
export interface Secret {
  /** A path. A `*` stands for each item of a list, or each value of a map. */
  at: string;
  /** Left out: it is always a secret. */
  when?(value: string): boolean;
  /** The paths that decide who receives it. A patch that changes one of them must send the secret again. */
  sentTo?: readonly string[];
}

/** Settles what two sites wrote at once. In every kind, a disabled resource beats an enabled one. */
export interface MergeRules<Settings> {
  /**
   * Computes the result from the winning settings and all the concurrent ones, if something of the losers must be kept.
   */
  amend?(winner: Partial<Settings>, all: (Partial<Settings> | undefined)[]): Partial<Settings>;
  /** Keys in which two writes may differ without being a conflict. */
  ignoring?: readonly string[];
  /** A merge cannot open the sealed keys. They come from the write whose value of this key the result has. */
  sealedFollows?: string;
}

/** A resource's full name. `parent` is the full name of what it lies under. */
export interface Name {
  name: string;
  parent?: string | undefined;
}

/** One resource as a realm's declaration states it. */
export interface Declared<Settings> extends Name {
  settings: Settings;
  /** Its place in the declaration. Missing if only another's name implies it, as `eng/web` implies `eng`. */
  path?: Path;
}

export interface ResourceDefinition<Settings = Record<string, unknown>> {
  /** Its key in the file. It is stored too, so it never changes. */
  kind: string;
  /** What messages call one. */
  noun: string;
  /** Missing if a realm has at most one, whose name is then `kind`. */
  name?: z.ZodType<string>;
  schema: z.ZodType;
  /** What a realm's declaration takes under `kind`: one, a map by name, or a list. Left out: it has no such key. */
  section?: z.ZodType;
  /** The API adds none beyond this many in a realm. */
  limit: number;
  references?: readonly Reference[];
  /**
   * The kind of a resource's parent. The child's full name starts with the parent's, and the child is deleted with the
   * parent.
   */
  parent?: { kind: string; separator: string };
  /** Gives the parent that a name implies. Missing if the name alone cannot tell. */
  parentOf?(name: string): string | undefined;
  canRename?: true;
  /** Names that mean something to Ballast itself, so that a rename would loosen a rule. */
  fixedNames?: readonly { name: string; reason: string }[];
  /**
   * Set if a realm may have so many that identity reads each only when it is asked for, by its name or by a term.
   * Such a kind cannot have `canRename`: the cache tells from a changed record's key which name to forget.
   */
  isLoadedOnDemand?: true;

  /**
   * How the layers combine: what was imported, what is declared, and what the API has set.
   * Left out: a higher layer replaces the keys that it states. With `whole`, it replaces all of a lower one.
   */
  layering?: 'whole';
  /** Keys that hold maps, whose own keys add up over the layers. */
  sections?: readonly string[];
  /** The key of a list of references whose members add up over the layers, and merge one by one between sites. */
  members?: string;
  /** Set if a declaration can manage some keys and leave the rest to the API. */
  isDeclaredByKey?: true;
  /** What happens to one that a declaration no longer has. `prune` deletes one that stays, if the file made it. */
  whenUndeclared: 'disable' | 'keep' | 'delete';
  merge?: MergeRules<Settings>;

  secrets?: readonly Secret[];
  /** Which keys are stored encrypted. Those that references, `unique`, `terms` and `tokens` read must not be. */
  sealed?: { only: readonly string[] } | { except: readonly string[] };

  /** Paths to what is too long to read, such as a certificate. A diff and an event only say that it has changed. */
  bulky?: readonly string[];
  /** Keys that the file lacks, and that Keycloak's admin API edits. Events show those edits all the same. */
  notInFile?: readonly string[];
  /**
   * The settings with their defaults filled in, for diffs and events to compare. Stating a default value then shows as
   * no change.
   */
  inForce?(settings: Partial<Settings>): object;

  /** Values that no two of this kind may share. */
  unique?(settings: Settings, name: string): { what: string; value: string; path: Path }[];
  /** Further texts by which the index finds it. */
  terms?(settings: Settings, name: string): string[];
  /** The algorithm that the realm must have a key for, and the life of the tokens that revocations must outlast. */
  tokens?(settings: Settings): { algorithm?: Algorithm | undefined; accessTtl?: number | undefined };
  /** Checks what no single key can. @param has Whether the realm has the one resource of such a kind. */
  check?(settings: Settings, refuse: Refuse, has: (kind: string) => boolean): void;
  /** Left out: the declaration has them under `kind`, by name. */
  declaredIn?(declaration: object): Declared<Settings>[];
}

/** A definition whose settings don't matter to the code at hand. */
export type AnyDefinition = ResourceDefinition<object>;

/** It keeps the types of the kind and the section, from which the type of a realm's declaration is inferred. */
export function defineResource<Settings extends object, Kind extends string, Section extends z.ZodType = never>(
  definition: ResourceDefinition<NoInfer<Settings>> & { kind: Kind; schema: z.ZodType<Settings>; section?: Section },
): Omit<ResourceDefinition<Settings>, 'section'> & { kind: Kind; section?: NoInfer<Section> } {
  if (definition.isLoadedOnDemand && definition.canRename) throw new Error(`${definition.kind} cannot be renamed`);
  return definition;
}

/** The resources of one kind in a realm's declaration. */
export function declaredIn<Settings>(
  definition: ResourceDefinition<Settings>,
  declaration: object | undefined,
): Declared<Settings>[] {
  if (!declaration) return [];
  if (definition.declaredIn) return definition.declaredIn(declaration);
  const { kind } = definition;
  const section = (declaration as Record<string, unknown>)[kind];
  if (section === undefined) return [];
  if (!definition.name) return [{ name: kind, settings: section as Settings, path: [kind] }];
  const named = Object.entries(section as Record<string, Settings>);
  return named.map(([name, settings]) => ({ name, settings, path: [kind, name] }));
}

export function isSealed({ sealed }: Pick<AnyDefinition, 'sealed'>, key: string): boolean {
  return sealed !== undefined && ('only' in sealed ? sealed.only.includes(key) : !sealed.except.includes(key));
}
