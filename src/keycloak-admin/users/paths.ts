import { REALM } from '../route.js';

export const USERS = `${REALM}/users` as const;
export const USER = `${USERS}/:id` as const;
