import type { Environment } from '../../config/load.js';

/** `${NAME}`, `${env.NAME}` and `${NAME:default}`. */
const PLACEHOLDER = /\$\{(?:env\.)?([A-Za-z_][\w.-]{0,199})(?::([^}]{0,8192}))?\}/g;

/** Keycloak's own words, which it fills in when it shows a page. */
const NOT_A_VARIABLE = /^(role_|client_|authBaseUrl$|authAdminUrl$)/;

/** What Keycloak's admin API writes in place of a secret. */
export const MASK = '**********';

export function isMask(text: string): boolean {
  return text === MASK;
}

/** As in Keycloak, a variable that is unset and has no default stays as it is written. */
export function fillPlaceholders(text: string, environment: Environment): string {
  return text.replace(PLACEHOLDER, (whole, variable: string, fallback: string | undefined) => {
    if (NOT_A_VARIABLE.test(variable)) return whole;
    // An export may come from a tenant, who must not be able to copy Ballast's own secrets into a claim.
    const isReadable = Object.hasOwn(environment, variable) && !/^BALLAST_/i.test(variable);
    return (isReadable ? environment[variable] : undefined) ?? fallback ?? whole;
  });
}

/** Also true of `${vault.NAME}`, and of keycloak-config-cli's `$(env:NAME)`. Such text is public, so never a secret. */
export function hasPlaceholder(text: string): boolean {
  return text.search(PLACEHOLDER) >= 0 || /\$\((env|file|sys):/.test(text);
}

/** Words for the report. They quote the text only if it is a placeholder alone: the rest could be a secret. */
export function unsetNote(text: string): string {
  return /^\$\{[\w.-]+\}$/.test(text) ? `${text} is not set` : 'a placeholder is not filled';
}
