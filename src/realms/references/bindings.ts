/**
 * Records name roles, groups and clients, and a name can be deleted and made again. Across a split, one site may give
 * out a name that another has deleted. So a name has generations, and each deletion begins the next.
 *
 * A record that takes up a name notes which generation it means: that note is a binding. The first generation needs
 * none, so most records have no bindings. A reference to an earlier generation than the present one is stale.
 */

export type Target = 'roles' | 'groups' | 'clients';

export function bindingTo(target: Target, id: string, generation: number): string {
  return `${target}/${id}@${generation}`;
}

/** Gives the generation that a record with these bindings means by a name. */
export function readBindings(bindings: readonly string[]): (target: Target, id: string) => number {
  const latest = new Map<string, number>();
  for (const binding of bindings) {
    const at = binding.lastIndexOf('@');
    const name = binding.slice(0, at);
    latest.set(name, Math.max(Number(binding.slice(at + 1)), latest.get(name) ?? 0));
  }
  return (target, id) => latest.get(`${target}/${id}`) ?? 0;
}
