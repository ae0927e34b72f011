import { defineConfig } from 'vitest/config';

export default defineConfig({
  oxc: { jsx: { importSource: 'preact' } },
  test: { include: ['test/store/formats/record.ts'], testTimeout: 600_000 },
});
