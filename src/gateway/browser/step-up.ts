import { challengeFor, shortfallOf } from '../policy/assurance.js';
import type { Step } from '../request/exchange.js';
import type { ParkedForms } from './parked-forms.js';

/**
 * Sends a browser whose login is too weak or too old to sign in again. Any other caller gets a challenge that says what
 * is needed.
 */
export function requireStepUp(forms: ParkedForms): Step {
  return (exchange) => {
    const { route, credential } = exchange;
    const shortfall = shortfallOf(exchange, route.stepUp, Date.now());
    if (!shortfall) return undefined;
    if (credential?.via !== 'cookie') throw challengeFor(shortfall);
    if (route.auth === 'required') return forms.sendToStepUp(exchange, shortfall);
    // An optional route is open to all, so it serves this browser as a signed-out one.
    exchange.credential = undefined;
    exchange.account = undefined;
    return undefined;
  };
}
