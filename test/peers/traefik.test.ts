import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { forwardAuthSuite } from '../forward-auth/suite.js';
import { temporaryFolder } from '../support/cleanup.js';
import { send } from '../support/http.js';
import { Program } from '../support/processes.js';
import { installed } from './support/installed.js';

async function startTraefik(port: number, routes: string): Promise<void> {
  const folder = temporaryFolder();
  const file = join(folder, 'routes.yaml');
  writeFileSync(file, routes);
  const args = [
    ...['--global.checkNewVersion=false', '--global.sendAnonymousUsage=false'],
    ...[`--entryPoints.web.address=127.0.0.1:${port}`, `--providers.file.filename=${file}`],
  ];
  const traefik = new Program(installed('traefik'), args, { cwd: folder, env: { HOME: folder } });
  // It listens before it has read the file.
  const hasRoutes = async () => (await send(`http://127.0.0.1:${port}/public`).catch(() => undefined))?.status === 200;
  await traefik.until('Traefik has its routes', hasRoutes);
}

/** Over plain HTTP, Ballast's cookie has no prefix. */
const overPlainHttp = (text: string): string => text.replaceAll('tls: {}', '').replaceAll('__Host-', '');

forwardAuthSuite({
  file: 'traefik.yaml',
  start: (port, text) => startTraefik(port, overPlainHttp(text).replaceAll('app.example.com', '127.0.0.1')),
  tidiesPaths: true,
  returnsOnlyCookies: true,
});
