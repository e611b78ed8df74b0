const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: ["error", "smart"],
      "max-len": ["error", 100],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
