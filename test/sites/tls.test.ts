import { expect, test } from 'vitest';
import { createAuthority } from '../support/certificates.js';
import { describeWith } from '../support/needs.js';
import { asRemote, REMOTE_NAMES } from '../support/postgres.js';
import { Clouds, startSiteServers } from '../support/sites.js';

describeWith(['postgresql'], 'TLS between sites', () => {
  test('a server verifies its peer by default, by the first authorities that its host has', async () => {
    const authority = createAuthority();
    const servers = await startSiteServers(2);
    for (const server of servers) await server.useCertificate(authority.issue(`${REMOTE_NAMES},IP:127.0.0.1`));
    const clouds = await Clouds.create(servers);
    const [a, b] = clouds.sites;
    const join = (site: typeof a, options: string) => {
      const listed = clouds.sites.map(({ name, databases }) => [name, { database: asRemote(databases.main, options) }]);
      site.configure({ sites: Object.fromEntries(listed) });
      return site.installation.run(['sites', 'join'], { NODE_EXTRA_CA_CERTS: authority.ca });
    };
    expect(await join(a, '')).toMatchObject({ code: 0 });

    // The node trusts the authority. The server has no file of its own, gets as far as the system's, and refuses by those.
    expect(await join(b, '')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/a: down.*cannot verify.*root\.crt.*certificate verify failed/s),
    });

    // libpq would refuse the option `ssl`, and without `sslmode` would not check the host's name.
    const joined = await join(b, `ssl=true&sslrootcert=${authority.ca}`);
    expect(joined).toMatchObject({ code: 0, stdout: expect.stringContaining('a: streaming') });
    const [{ subconninfo }] = await b.query('SELECT subconninfo FROM pg_subscription');
    expect(subconninfo).toMatch(/sslmode=verify-full$/);
  });
});
