import js from "@eslint/js";
import typescript from "typescript-eslint";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default typescript.config(js.configs.recommended, typescript.configs.recommendedTypeChecked, {
  languageOptions: { parserOptions: { project: true } },
  rules: {
    eqeqeq: "error",
    "no-restricted-properties": [
      "error",
      ...markupSinks.map((property) => ({ property, message: "Names in a profile are text: use dom.ts." })),
    ],
    "@typescript-eslint/explicit-function-return-type": "error",
  },
});
