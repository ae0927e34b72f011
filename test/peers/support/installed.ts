import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

const CACHE = resolve(process.env.PEERS_CACHE ?? '.peers');

/** A path inside the folder that scripts/install-peers.js has filled for a peer. */
export function installed(peer: string, path = `bin/${peer}`): string {
  const found = join(CACHE, peer, path);
  if (!existsSync(found)) throw new Error(`${found} is missing: run "node scripts/install-peers.js ${peer}"`);
  return found;
}

/** For a benchmark, which needs only some of the peers. */
export function installPeers(...peers: string[]): void {
  execFileSync(process.execPath, ['scripts/install-peers.js', ...peers], { stdio: 'inherit' });
}
