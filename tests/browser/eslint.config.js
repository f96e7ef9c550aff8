import js from "@eslint/js";
import globals from "globals";

const parsesHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...parsesHtml.map((property) => ({ property, message: "Use h() or fill()." })),
      ],
    },
  },
  { files: ["tests/browser/**"], languageOptions: { globals: globals.node } },
];
