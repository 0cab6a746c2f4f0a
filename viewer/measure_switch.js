// The header's choice between measures, for a recording that has several.

/** @import { Store } from "./store.js" */
import { button, byId } from "./dom.js";

export class MeasureSwitch {
    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        const { measures } = store.profile;
        this.choices = (measures.length > 1 ? measures : []).map((measure) => {
            const element = button("", () => store.update({ measure }), measure.label);
            element.title = `Count ${measure.title} (m)`;
            element.addEventListener("click", () => element.blur());
            return { measure, element };
        });
        byId("measures").replaceChildren(...this.choices.map(({ element }) => element));
        byId("measures").hidden = !this.choices.length;
    }

    next() {
        const { choices, store } = this;
        const at = choices.findIndex(({ measure }) => measure === store.state.measure);
        if (at >= 0) store.update({ measure: choices[(at + 1) % choices.length].measure });
    }

    render() {
        for (const { measure, element } of this.choices)
            element.setAttribute("aria-pressed", String(measure === this.store.state.measure));
    }
}
