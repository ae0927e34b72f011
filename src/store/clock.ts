/** Gives the time in milliseconds since 1970. Tests pass their own. */
export type Clock = () => number;
