import js from "@eslint/js";
import globals from "globals";

const noMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
    property,
    message: "A target's names must stay text.",
}));

export default [
    js.configs.recommended,
    {
        rules: {
            eqeqeq: "error",
            "no-eval": "error",
            "no-implied-eval": "error",
            "no-restricted-properties": ["error", ...noMarkup],
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
        },
    },
    { files: ["viewer/**", "src/**"], languageOptions: { globals: globals.browser } },
    {
        ignores: ["viewer/**", "src/**"],
        languageOptions: { globals: { ...globals.node, ...globals.browser } },
    },
];
