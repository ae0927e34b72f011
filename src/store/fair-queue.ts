export { FairQueue } from '../queues/fair-queue.js';
