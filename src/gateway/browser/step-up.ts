import { challengeFor, shortfallOf } from '../policy/assurance.js';
import type { Step } from '../request/exchange.js';
import type { ParkedForms } from './parked-forms.js';

/** A browser whose login falls short is sent for a better one. Any other caller is told what to ask for. */
export function requireStepUp(forms: ParkedForms): Step {
  return (exchange) => {
    const { route, credential } = exchange;
    const shortfall = shortfallOf(exchange, route.stepUp, Date.now());
    if (!shortfall) return undefined;
    if (credential?.via !== 'cookie') throw challengeFor(shortfall);
    if (route.auth === 'required') return forms.sendToStepUp(exchange, shortfall);
    // An optional route is open to all, so it serves the browser as it would once the renewal was refused.
    exchange.credential = undefined;
    exchange.account = undefined;
    return undefined;
  };
}
