"use strict";
const js = require("@eslint/js");

module.exports = [
  js.configs.recommended,
  {
    files: ["lib/format/page/*.js"],
    rules: {
      // tsc checks names, and knows the browser's.
      "no-undef": "off",
      "eqeqeq": "error",
      "max-len": ["error", 120],
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      // A profile's names must stay text.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({ property })),
      ],
    },
  },
];
