// What the Node scripts share. Each step prints one line: its name, and the server's last answer in it.
import KcAdminClient from '@keycloak/keycloak-admin-client';

export const { SERVER: baseUrl, REALM: realm, PASSWORD, SECRET } = process.env;

// The client hides statuses and headers, so they are read as they pass.
let answer;
const plainFetch = globalThis.fetch;
globalThis.fetch = async (...request) => {
  const response = await plainFetch(...request);
  const text = await response.clone().text();
  const body = response.headers.get('content-type')?.includes('json') && text ? JSON.parse(text) : text;
  answer = { status: response.status, location: response.headers.get('location') ?? undefined, body };
  return response;
};

/**
 * Gives what the call gives. A failure is printed, and the script goes on.
 *
 * @param part Picks what to print of a successful answer's body.
 */
export async function step(name, call, part = (body) => body) {
  answer = undefined;
  try {
    const result = await call();
    const body = answer.status < 400 ? part(answer.body) : answer.body;
    console.log(JSON.stringify({ step: name, ...answer, body }));
    return result;
  } catch (error) {
    console.log(JSON.stringify({ step: name, ...(error.response ? answer : { crash: error.message }) }));
  }
}

/** For a list whose order is promised. */
export const inOrder = (list) => list.map((item) => item.username ?? item.clientId ?? item.alias ?? item.name).join();

/** For a list whose items another step has shown in full. */
export const names = (list) => inOrder(list).split(',').sort().join();

export async function signIn(credentials) {
  const client = new KcAdminClient({ baseUrl, realmName: realm });
  await client.auth(credentials);
  return client;
}

export const asUser = (username, password = PASSWORD, clientId = 'admin-cli') =>
  signIn({ grantType: 'password', clientId, username, password });

export const asService = (clientId, clientSecret = SECRET) =>
  signIn({ grantType: 'client_credentials', clientId, clientSecret });

/** For a sign-in: these claims of its access token. */
export const claims =
  (...wanted) =>
  ({ access_token }) => {
    const all = JSON.parse(Buffer.from(access_token.split('.')[1], 'base64url'));
    return Object.fromEntries(wanted.map((name) => [name, all[name]]));
  };

/** For a sign-in: the realm's roles, and then each client's. */
export function rolesInToken(tokens) {
  const { realm_access, resource_access } = claims('realm_access', 'resource_access')(tokens);
  return { realm: realm_access?.roles ?? [], ...resource_access };
}

export const NOBODY = '00000000-0000-4000-8000-000000000000';
