// The header's choice between measures, for a recording that has several.

/** @import { Store } from "./store.js" */
import { byId, fillSwitch } from "./dom.js";

export class MeasureSwitch {
    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        const { measures } = store.profile;
        const choices = measures.map((value) => ({
            value,
            label: value.label,
            title: `Count ${value.title} (m)`,
        }));
        this.show = fillSwitch(byId("measures"), measures.length > 1 ? choices : [], (measure) =>
            store.update({ measure }),
        );
    }

    next() {
        const { measures } = this.store.profile;
        const at = measures.indexOf(this.store.state.measure);
        this.store.update({ measure: measures[(at + 1) % measures.length] });
    }

    render() {
        this.show(this.store.state.measure);
    }
}
