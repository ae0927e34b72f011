/** Starts one Keycloak for all the tests in this folder, unless `KEYCLOAK_URL` names one that runs already. */
import type { TestProject } from 'vitest/node';
import { runCleanups } from '../../support/cleanup.js';
import { Postgres } from '../../support/postgres.js';
import { KeycloakServer } from '../support/keycloak.js';

async function startKeycloak(): Promise<string> {
  const postgres = await Postgres.start({ fsync: 'off' });
  const keycloak = await KeycloakServer.create(await postgres.createDatabase());
  await keycloak.start();
  return keycloak.url;
}

export default async function setup(project: TestProject) {
  try {
    project.provide('keycloakUrl', process.env.KEYCLOAK_URL ?? (await startKeycloak()));
  } catch (error) {
    await runCleanups();
    throw error;
  }
  return runCleanups;
}
