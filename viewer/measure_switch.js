// The header's choice between measures, for a recording with waits.

/** @import { Store } from "./store.js" */
import { button, byId } from "./dom.js";
import { MEASURE_NAMES } from "./format.js";
import { MEASURES } from "./states.js";

export class MeasureSwitch {
    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        const { session, gils } = store.profile;
        const hasGil = gils.length > 0 || session.measure === "gil-wait";
        const offered = MEASURES.filter(({ measure }) => measure !== "gil-wait" || hasGil);
        this.choices = (session.waits ? offered : []).map(({ measure, name }) => {
            const element = button("", () => store.update({ measure }), name);
            element.title = `Count ${MEASURE_NAMES[measure]} (m)`;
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
