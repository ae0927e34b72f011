/** The paths that the gateway serves itself on every host, and links to them. */

export const OWN_PREFIX = '/.ballast/';
export const LOGIN_PATH = `${OWN_PREFIX}login`;
export const CALLBACK_PATH = `${OWN_PREFIX}callback`;
export const LOGOUT_PATH = `${OWN_PREFIX}logout`;
export const SIGNED_OUT_PATH = `${OWN_PREFIX}signed-out`;
export const FORWARD_AUTH_PATH = `${OWN_PREFIX}auth`;

type Fields = Record<string, string | string[] | undefined>;

/** Adds a query to `path`. A list becomes one parameter for each item, and an undefined value is left out. */
export function withFields(path: string, fields: Fields): string {
  const pairs = Object.entries(fields).flatMap(([name, values = []]) =>
    [values].flat().map((value): [string, string] => [name, value]),
  );
  return pairs.length === 0 ? path : `${path}?${new URLSearchParams(pairs)}`;
}
