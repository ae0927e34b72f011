import { ACR } from '../../link/access-token.js';
import type { Method, Progress } from '../kinds/sessions.js';
import type { Realm } from '../realm.js';

/** When and how a user signed in. */
export interface Assurance {
  at: number;
  methods: Method[];
}

/** Whether the realm asks a second factor of everyone who has these roles. */
export function needsSecondFactor({ settings: { secondFactor } }: Realm, roles: ReadonlySet<string>): boolean {
  return secondFactor.required || secondFactor.roles.some((role) => roles.has(role));
}

/**
 * A trusted device meets the realm's demand for a second factor. It does not meet a step-up, and `acr` does not count
 * it.
 */
export function hasSecondFactor(methods: readonly Method[]): boolean {
  return methods.includes('mfa') || methods.includes('device');
}

/** The login after the user has shown, or set up, a second factor. */
export function withSecondFactor(progress: Progress, method: Method): Progress {
  const methods = new Set<Method>([...progress.methods, method, 'mfa']);
  methods.delete('device');
  return { ...progress, methods: [...methods] };
}

export function acrOf(methods: readonly Method[] = []): string {
  return methods.includes('mfa') ? ACR.twoFactors : ACR.oneFactor;
}

/** Only the methods that RFC 8176 has names for. */
export function amrOf(methods: readonly Method[] = []): Method[] | undefined {
  const named = methods.filter((method) => !['device', 'link', 'outside', 'carried'].includes(method));
  return named.length > 0 ? named : undefined;
}
