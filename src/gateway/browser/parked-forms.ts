import type { StepUp } from '../../config/accounts.js';
import { Sealer } from '../../crypto/sealer.js';
import { digest, type Secret } from '../../crypto/secret.js';
import { isCrossOrigin } from '../../http/cross-site.js';
import { challengeFor } from '../policy/assurance.js';
import { networkOf, originOf } from '../request/arrival.js';
import { readCookie, setCookie } from '../request/cookies.js';
import type { Exchange, Step } from '../request/exchange.js';
import { mediaTypeOf, readBody } from '../request/read-body.js';
import { Refusal } from '../request/refusal.js';
import type { ServedRealm } from '../state/known-realms.js';
import type { LinkClient } from '../state/link-client.js';
import { type BrowserLogin, replayCookie } from './browser-login.js';
import type { BrowserSessions } from './browser-sessions.js';
import { ownerOfPages, userTag } from './last-user.js';

const MAX_FORM_BYTES = 1024 * 1024;
const TOO_LARGE_TO_WAIT =
  'You need to sign in, and a form over 1 MB cannot wait. Sign in from another tab, then go back and send it again.';
const FORM_TYPES = ['application/x-www-form-urlencoded', 'multipart/form-data', 'text/plain'];

interface ParkedForm {
  type: string;
  /** In base64. */
  body: string;
  /**
   * The `userTag` of the only user for whom the form may be posted. With `null` it is posted for nobody. With
   * `undefined` it is posted for whoever signs in, because nobody had used that browser before.
   */
  owner: string | null | undefined;
}

/**
 * A form is parked only if the browser states that it comes from this origin. That is stricter than `refuseCrossSite`,
 * which also lets a request through that states no origin.
 */
function isOwnForm(exchange: Exchange): boolean {
  // A replayed form was checked when it was first parked.
  if (exchange.body?.replayedType !== undefined) return true;
  const { headers } = exchange.request;
  const origin = originOf(exchange.arrival);
  const isVouchedFor = headers['sec-fetch-site'] === 'same-origin' || headers.origin === origin;
  const isPlain = FORM_TYPES.includes(mediaTypeOf(exchange)) && headers['content-encoding'] === undefined;
  return exchange.method === 'POST' && isVouchedFor && !isCrossOrigin(headers, origin) && isPlain;
}

function readForm(exchange: Exchange): Promise<Buffer> {
  const { maxBody = Number.POSITIVE_INFINITY } = exchange.route;
  if (maxBody <= MAX_FORM_BYTES) return readBody(exchange, maxBody);
  return readBody(exchange, MAX_FORM_BYTES).catch((error) => {
    const isTooLarge = error instanceof Refusal && error.code === 'body_too_large';
    throw isTooLarge ? new Refusal('body_too_large', { text: TOO_LARGE_TO_WAIT }) : error;
  });
}

/** Sends a browser to sign in. A form that it was posting is kept meanwhile, and then posted for it. */
export class ParkedForms {
  readonly #sealer: Sealer<ParkedForm>;

  constructor(
    secret: Secret,
    private readonly link: LinkClient,
    private readonly login: BrowserLogin,
    private readonly sessions: BrowserSessions,
  ) {
    this.#sealer = new Sealer(secret, 'parked form with its owner');
  }

  sendToSignIn(exchange: Exchange): Promise<void> | undefined {
    const { whenSignedOut, stepUp } = exchange.route;
    if (whenSignedOut !== 'redirect') throw new Refusal('signed_out');
    return this.#send(exchange, stepUp || undefined, new Refusal('signed_out'));
  }

  /** Always redirects, whatever `whenSignedOut` says: the cookie shows that this browser signs in here. */
  sendToStepUp(exchange: Exchange, stepUp: StepUp): Promise<void> | undefined {
    return this.#send(exchange, stepUp, challengeFor(stepUp));
  }

  /**
   * Notices a form that waits to be replayed. After the login, the browser opens the form's address with GET, and a
   * cookie names the form.
   */
  readonly notice: Step = (exchange) => {
    const { method, request, url } = exchange;
    if (!request.headers.cookie?.includes('ballast_replay_')) return;
    const stashId = readCookie(exchange, replayCookie(url));
    if (!stashId || method !== 'GET' || !exchange.isNavigation || exchange.hasBody || exchange.asker) return;
    // A form gets one try. If a later step refuses it, the page says so, and a reload does not send it unnoticed.
    setCookie(exchange, replayCookie(url), '', { maxAge: 0 });
    exchange.waitingForm = { stashId, state: 'unsent' };
  };

  readonly replay: Step = (exchange) => {
    const { realm, credential, waitingForm } = exchange;
    return waitingForm && realm && credential?.via === 'cookie'
      ? this.#collect(exchange, realm, waitingForm.stashId)
      : undefined;
  };

  /** Whose form this is. If there is a live session, as in a step-up, the form is that user's. */
  #ownerOf(exchange: Exchange, { name }: ServedRealm): ParkedForm['owner'] {
    const { credential } = exchange;
    return credential ? userTag(credential) : ownerOfPages(exchange, name, this.sessions.held(exchange, name));
  }

  /**
   * What a form's seal is bound to, so that it opens only at the address, and in the browser, that it was posted from.
   */
  #context(exchange: Exchange): string {
    return digest(`${this.login.identifyBrowser(exchange)} ${originOf(exchange.arrival)}${exchange.url}`);
  }

  /** @param otherwise The refusal for a request that could not be repeated after the login. */
  #send(exchange: Exchange, stepUp: StepUp | undefined, otherwise: Refusal): Promise<void> | undefined {
    const { realm, url } = exchange;
    if (!realm || !exchange.isNavigation) throw otherwise;
    if (exchange.isRead)
      return void this.login.begin(exchange, realm.name, url, { stepUp, parcel: exchange.waitingForm?.stashId });
    if (exchange.asker || !isOwnForm(exchange) || !this.login.canReturnTo(exchange, url)) throw otherwise;
    return this.#park(exchange, realm, stepUp);
  }

  async #park(exchange: Exchange, realm: ServedRealm, stepUp: StepUp | undefined): Promise<void> {
    const bytes = await readForm(exchange);
    const sealed = this.#sealer.seal(this.#context(exchange), {
      type: exchange.body?.replayedType ?? (exchange.request.headers['content-type'] as string),
      body: bytes.toString('base64'),
      owner: this.#ownerOf(exchange, realm),
    });
    const stashId = await this.link.call('park', { realm: realm.name, address: networkOf(exchange.arrival), sealed });
    if (stashId === null) throw new Refusal('too_many_forms');
    this.login.begin(exchange, realm.name, exchange.url, { parcel: stashId, stepUp });
  }

  async #collect(exchange: Exchange, realm: ServedRealm, id: string): Promise<void> {
    const sealed = await this.link.call('collect', { realm: realm.name, id });
    // The form was already sent, and the Back button has run the login again. Reporting the form as lost would make the
    // user send it twice.
    if (sealed === '') {
      exchange.waitingForm = undefined;
      return;
    }
    const form = this.#sealer.open(this.#context(exchange), sealed ?? '');
    const user = exchange.credential && userTag(exchange.credential);
    // On a shared computer, the next person to sign in must not submit the last one's form.
    if (!form || (form.owner !== undefined && form.owner !== user)) throw new Refusal('form_lost');
    exchange.method = 'POST';
    exchange.body = { bytes: Buffer.from(form.body, 'base64'), replayedType: form.type };
  }
}
