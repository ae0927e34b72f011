import { startCaddy } from '../support/caddy.js';
import { describeWith } from '../support/needs.js';
import { startNginx } from '../support/nginx.js';
import { forwardAuthSuite } from './suite.js';

describeWith(['nginx-light'], 'forward-auth with nginx', () =>
  forwardAuthSuite({
    file: 'nginx.conf',
    start: (port, text) =>
      startNginx(port, text.replace('listen 80;', `listen 127.0.0.1:${port};`).replace('app.example.com', '127.0.0.1')),
    dropsUnderscores: true,
  }),
);

describeWith(['caddy'], 'forward-auth with Caddy', () =>
  forwardAuthSuite({
    file: 'Caddyfile',
    start: (port, text) => startCaddy(port, text.replace('app.example.com', `http://127.0.0.1:${port}`)),
  }),
);
