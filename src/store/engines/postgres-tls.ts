/**
 * How a connection to PostgreSQL is protected: with verified TLS, unless it stays on this machine or the URL declines.
 * One URL is read by the `pg` driver and, for replication, by libpq in another site's server. Their options differ, so each
 * is given a URL of its own.
 */
import { isLoopback } from '../../config/outbound.js';

/** Options that the driver alone knows. libpq refuses a URL that has one. */
const DRIVER_OPTIONS = ['ssl', 'uselibpqcompat'];
const MODE_BY_SSL_OPTION: Record<string, string> = { 0: 'disable', false: 'disable', 'no-verify': 'no-verify' };
/** libpq knows no `no-verify`. Nor may it fall back to plain text where the driver would not. */
const LIBPQ_MODES: Record<string, string> = { 'no-verify': 'require', allow: 'require', prefer: 'require' };

/** From PostgreSQL 16 on, this value of `sslrootcert` means the authorities that the machine trusts. */
const SYSTEM = 'system';
/** Where an earlier PostgreSQL finds those: on Debian and Alpine, Red Hat, SUSE, and the BSDs. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
/** In `~/.postgresql`, when `sslrootcert` is left out. */
const LIBPQ_DEFAULT_FILE = 'root.crt';

function optionsOf(url: string): URLSearchParams {
  return new URLSearchParams(/\?.*/s.exec(url)?.[0]);
}

/** The other options stay as they were written, since the two readers decode them differently. */
function withOptions(url: string, changes: Record<string, string | undefined>): string {
  const [, start, query = ''] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  const current = optionsOf(url);
  const changed = Object.entries(changes).filter(([name, value]) => value !== (current.get(name) ?? undefined));
  const options = [
    ...query.split('&').filter((option) => option !== '' && !changed.some(([name]) => option.startsWith(`${name}=`))),
    ...changed.flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`)),
  ];
  return options.length === 0 ? `${start}` : `${start}?${options.join('&')}`;
}

/** A Unix socket or loopback. The host is found as the driver finds it. */
function isLocal(url: string): boolean {
  const written = decodeURIComponent(URL.parse(url)?.hostname ?? '');
  const host = optionsOf(url).getAll('host').at(-1) || written || process.env.PGHOST || 'localhost';
  return host.startsWith('/') || host === '::1' || isLoopback({ hostname: host } as URL);
}

/** The `sslmode` that holds for one server's URL. It is missing where nothing asks for TLS and none is needed. */
function modeOf(url: string): string | undefined {
  const options = optionsOf(url);
  const [stated, ssl] = [options.get('sslmode'), options.get('ssl')];
  // Anyone can get some certificate from a public authority, so libpq too allows no weaker mode with these.
  if (options.get('sslrootcert') === SYSTEM) return 'verify-full';
  if (stated) return stated;
  if (['sslrootcert', 'sslcert', 'sslkey'].some((name) => options.get(name))) return 'verify-full';
  if (ssl) return MODE_BY_SSL_OPTION[ssl] ?? 'verify-full';
  const { PGSSLMODE } = process.env;
  if (PGSSLMODE === 'disable' || PGSSLMODE === 'no-verify') return PGSSLMODE;
  const isAskedFor = Boolean(PGSSLMODE) && PGSSLMODE !== 'allow';
  return isAskedFor || !isLocal(url) ? 'verify-full' : undefined;
}

export function urlForDriver(url: string): string {
  const options = optionsOf(url);
  const mode = modeOf(url);
  const declines = mode === undefined || mode === 'disable' || mode === 'no-verify';
  const authority = options.get('sslrootcert') ?? undefined;
  return withOptions(url, {
    // The driver verifies under `require` and its like too, but warns that a later version will not.
    sslmode: declines || options.get('uselibpqcompat') === 'true' ? mode : 'verify-full',
    ssl: undefined,
    // It would look for a file of that name. With none, it trusts Node's authorities.
    sslrootcert: authority === SYSTEM ? undefined : authority,
  });
}

export interface LibpqUrl {
  url: string;
  /** The file of authorities that it relies on. libpq's error names the file if that is missing. */
  authorities?: string;
}

/**
 * The URLs for a subscribing server to try in turn, for as long as its host lacks the file of authorities. After the URL's
 * own file come libpq's default one and then the system's, which needs no file to be put on that host.
 */
export function urlsForLibpq(url: string): [LibpqUrl, ...LibpqUrl[]] {
  const mode = modeOf(url);
  const common = withOptions(url, {
    ...Object.fromEntries(DRIVER_OPTIONS.map((name) => [name, undefined])),
    sslmode: mode && (LIBPQ_MODES[mode] ?? mode),
  });
  if (mode !== 'verify-full') return [{ url: common }];
  const stated = optionsOf(url).get('sslrootcert') || undefined;
  const files = new Set([stated, ...(stated === SYSTEM ? [] : [undefined]), SYSTEM, ...SYSTEM_BUNDLES]);
  return [...files].map((file) => ({
    url: withOptions(common, { sslrootcert: file }),
    authorities: file ?? LIBPQ_DEFAULT_FILE,
  })) as [LibpqUrl, ...LibpqUrl[]];
}
