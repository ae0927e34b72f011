/** One realm in both servers, so that a test can ask each the same thing. */
import { exportFile, runImport } from '../../keycloak/exports.js';
import { App, browserFor } from '../../support/app.js';
import type { Urls } from '../../support/command.js';
import type { InProcess } from '../../support/in-process.js';
import type { PlainBrowser } from '../../support/plain-browser.js';
import { keycloak } from './server.js';

export interface Pair<Value> {
  keycloak: Value;
  ballast: Value;
}

/** A realm in one of the two servers. `App` and `PlainBrowser` work on the login pages of both. */
export class Side {
  readonly issuer: string;

  constructor(
    readonly server: keyof Pair<unknown>,
    readonly urls: Urls,
    readonly realm: string,
  ) {
    this.issuer = `${urls.identity}/realms/${encodeURIComponent(realm)}`;
  }

  app(clientId: string, secret?: string, redirectUri?: string): App {
    return new App(this.urls, this.realm, clientId, secret, redirectUri);
  }

  browser(): PlainBrowser {
    return browserFor(this.urls);
  }

  /** A copy of JSON data in which `{server}` stands for this server's address. */
  withoutAddress<Value>(value: Value): Value {
    return value === undefined ? value : JSON.parse(JSON.stringify(value).replaceAll(this.urls.identity, '{server}'));
  }
}

/** The two sides of a realm that both servers have. */
export function sidesOf(ballast: Urls, realm: string): Pair<Side> {
  return { keycloak: new Side('keycloak', keycloak.urls, realm), ballast: new Side('ballast', ballast, realm) };
}

/** Loads the realms into Keycloak by its admin API, and into Ballast by one `ballast import keycloak`, whose reports it gives. */
export async function loadIntoBoth(ballast: InProcess, ...representations: { realm: string }[]) {
  for (const representation of representations) await keycloak.loadRealm(representation);
  return runImport(ballast.installation, exportFile(representations));
}

/** Does the same on each side, at once. */
export async function onBoth<Value>(sides: Pair<Side>, act: (side: Side) => Promise<Value>): Promise<Pair<Value>> {
  const [fromKeycloak, fromBallast] = await Promise.all([act(sides.keycloak), act(sides.ballast)]);
  return { keycloak: fromKeycloak, ballast: fromBallast };
}
