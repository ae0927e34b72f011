/** Puts the keys that Ballast does not honour into the report, each under the client or provider that has it. */
import type { NoticeCode, Notices } from '../notices.js';
import { describeFinding, type Finding, formatPath } from '../read/fields/unhonoured.js';

const OF_CLIENT = { breaks: 'client_feature', changes: 'client_change' } as const;

/** By the list that a finding is in. */
const CODES = new Map<string, Record<'breaks' | 'changes', NoticeCode>>([
  ['clients', OF_CLIENT],
  ['applications', OF_CLIENT],
  ['oauthClients', OF_CLIENT],
  ['identityProviders', { breaks: 'provider_change', changes: 'provider_setting' }],
]);

export function noteUnhonouredKeys(notices: Notices, findings: Finding[]): void {
  for (const finding of findings) {
    const { path, effect, what } = finding;
    // Such a client is disabled, with a notice of its own.
    if (effect === 'weakens') continue;
    const [first, ...below] = path;
    const codes = below.length > 0 ? CODES.get(first?.key ?? '') : undefined;
    if (codes) {
      notices.add(codes[effect], first?.item, describeFinding({ ...finding, path: below }));
    } else if (what === undefined) {
      notices.add(effect === 'breaks' ? 'unknown_key' : 'unused_key', formatPath(path));
    } else {
      const owner = path.findLast(({ item }) => item !== undefined)?.item;
      notices.add(effect === 'breaks' ? 'unsupported' : 'realm_feature', what, owner);
    }
  }
}
