import { overviewView } from '../../src/overview/views.js';
import { statusesOf } from '../api-management/fixture.js';
import { appsOf, PASSWORD } from '../identity/acme.js';
import { admin } from '../support/app.js';
import type { Urls } from '../support/command.js';
import { bearer, send } from '../support/http.js';

/** For a process whose reports a test waits for. */
export const QUICK_REPORTS = { timers: { report: '500ms' } };

export async function overviewOf(urls: Urls, token?: string) {
  return overviewView.parse((await admin(urls, 'GET', '/overview', undefined, token ? bearer(token) : {})).json);
}

export function headlines({ troubles }): string[] {
  return troubles.map(({ severity, code, subject }) => `${severity} ${code} ${subject.name}`.trim());
}

export async function errorsOf(urls: Urls) {
  return (await admin(urls, 'GET', '/errors')).json.items;
}

export function total(points: number[]): number {
  return points.reduce((sum, point) => sum + point, 0);
}

export function request(times: number, url: string, headers = {}): Promise<number[]> {
  return statusesOf(times, () => send(url, { headers }));
}

export function logIn(times: number, urls: Urls, realm: string): Promise<number[]> {
  return statusesOf(times, (index) => appsOf(urls, realm).shop.passwordGrant(`user${index}`, PASSWORD));
}
