// Runs SQL over a trace with Perfetto's trace processor, without a browser or a network.
// usage: perfetto.mjs DIST TRACE SQL...
// DIST holds engine_bundle.js and trace_processor.wasm. Prints a JSON list of rows for each query.
import fs from "node:fs";
import path from "node:path";
import vm from "node:vm";

const [dist, tracePath, ...queries] = process.argv.slice(2);

// From protos/perfetto/trace_processor/trace_processor.proto.
const METHOD = { append: 1, finalize: 2, query: 3 };
const RPC = { appendData: 101, queryArgs: 103, appendResult: 201, queryResult: 203 };
const CELL = { int: 2, float: 3, string: 4 };

/** @typedef {{bytes: Buffer, at: number}} Cursor */
/** @typedef {Record<number, any[]>} Message The values of each field. */

/** @param {number} value */
function varint(value) {
    const bytes = [];
    for (; value > 127; value = Math.floor(value / 128)) bytes.push(value % 128 | 128);
    return Buffer.from([...bytes, value]);
}

/** @type {(id: number, value: number) => Buffer} */
const intField = (id, value) => Buffer.concat([varint(id * 8), varint(value)]);

/** @type {(id: number, bytes: Buffer) => Buffer} */
const bytesField = (id, bytes) => Buffer.concat([varint(id * 8 + 2), varint(bytes.length), bytes]);

/** @param {Cursor} cursor */
function readVarint(cursor) {
    let value = 0n;
    for (let shift = 0n; ; shift += 7n) {
        const byte = cursor.bytes[cursor.at++];
        value |= BigInt(byte & 127) << shift;
        if (!(byte & 128)) return value;
    }
}

/** @type {(bytes: Buffer) => Message} */
function decode(bytes) {
    const cursor = { bytes, at: 0 };
    const fields = {};
    while (cursor.at < bytes.length) {
        const tag = Number(readVarint(cursor));
        let value = readVarint(cursor);
        if (tag % 8 === 2) value = bytes.subarray(cursor.at, (cursor.at += Number(value)));
        (fields[tag >> 3] ??= []).push(value);
    }
    return fields;
}

// The engine expects to be a web worker, and loads its wasm through XMLHttpRequest.
const worker = {
    console: { log() {}, warn() {}, error: console.error },
    ...{ TextDecoder, TextEncoder, performance, crypto, setTimeout, clearTimeout, Uint8Array },
    importScripts() {},
    location: { href: "file:///" },
    XMLHttpRequest: class {
        open(_method, url) {
            this.url = url;
        }
        send() {
            this.response = fs.readFileSync(path.join(dist, path.basename(this.url)));
        }
    },
};
worker.self = worker;

let replies = [];
let sequence = 0;
const port = { postMessage: (data) => replies.push(Buffer.from(data)) };

/** @type {(method: number, argument?: Buffer) => Message[]} */
function call(method, argument = Buffer.alloc(0)) {
    replies = [];
    const request = Buffer.concat([intField(1, sequence++), intField(2, method), argument]);
    port.onmessage({ data: bytesField(1, request) });
    return decode(Buffer.concat(replies))[1].map(decode);
}

/** @param {Message} batch */
function cellsOf(batch) {
    const ints = { bytes: batch[2]?.[0], at: 0 };
    const strings = String(batch[5]?.[0] ?? "").split("\0");
    let floatCount = 0;
    let stringCount = 0;
    return [...(batch[1]?.[0] ?? [])].map((type) => {
        if (type === CELL.int) return Number(BigInt.asIntN(64, readVarint(ints)));
        if (type === CELL.float) return batch[3][0].readDoubleLE(8 * floatCount++);
        return type === CELL.string ? strings[stringCount++] : null;
    });
}

/** @param {string} sql */
function query(sql) {
    const argument = bytesField(RPC.queryArgs, bytesField(1, Buffer.from(sql)));
    const results = call(METHOD.query, argument).map((reply) => decode(reply[RPC.queryResult][0]));
    for (const result of results) if (result[2]) throw new Error(String(result[2][0]));
    const width = results[0][1].length;
    const cells = results.flatMap((result) => (result[3] ?? []).map(decode).flatMap(cellsOf));
    const rows = [];
    for (let at = 0; at < cells.length; at += width) rows.push(cells.slice(at, at + width));
    return rows;
}

vm.runInNewContext(fs.readFileSync(path.join(dist, "engine_bundle.js"), "utf8"), worker);
await new Promise((resolve) => setTimeout(resolve));
worker.onmessage({ data: port });

const [appended] = call(METHOD.append, bytesField(RPC.appendData, fs.readFileSync(tracePath)));
const failure = decode(appended[RPC.appendResult][0])[2];
if (failure) throw new Error(String(failure[0]));
call(METHOD.finalize);
console.log(JSON.stringify(queries.map(query)));
