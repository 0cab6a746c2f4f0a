// Reads the long runs of numbers that src/export/encode/packed_ints.c writes.

/** @param {string} base64 */
async function inflate(base64) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
}

export class Packed {
    /** @param {Uint8Array[]} blocks */
    constructor(blocks) {
        this.blocks = blocks;
        this.bytes = blocks.shift() ?? new Uint8Array();
        this.at = 0;
    }

    /** @param {string[]} encoded */
    static async open(encoded) {
        return new Packed(await Promise.all(encoded.map(inflate)));
    }

    next() {
        if (this.at === this.bytes.length) {
            const block = this.blocks.shift();
            if (!block) throw new Error("the profile ends early");
            this.bytes = block;
            this.at = 0;
        }
        // Not with shifts, which stop at 32 bits.
        let byte = this.bytes[this.at++];
        let value = byte & 127;
        for (let scale = 128; byte > 127; scale *= 128) {
            byte = this.bytes[this.at++];
            value += (byte & 127) * scale;
        }
        return value;
    }

    nextSigned() {
        const value = this.next();
        return value % 2 ? -(value + 1) / 2 : value / 2;
    }
}
