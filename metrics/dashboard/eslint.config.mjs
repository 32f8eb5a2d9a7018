// .ci/web installs the linter outside the source tree, and says where through NODE_PATH.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

export default [
  require("@eslint/js").configs.recommended,
  {
    files: ["web/*.js"],
    languageOptions: { globals: require("globals").browser },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "no-shadow": "error" },
  },
];
