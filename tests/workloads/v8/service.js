// An HTTP service on the loopback interface, with its own clients.
//
//     node service.js SECONDS
//
// It ends with its input.
"use strict";
const crypto = require("crypto");
const http = require("http");

class Orders {
    static list(count) {
        return Array.from({ length: count }, (_, id) => ({
            id,
            name: `order ${id}`,
            price: id * 1.5,
        }));
    }
    static render(url) {
        const count = Number(/count=(\d+)/.exec(url)[1]);
        return JSON.stringify(Orders.list(count).sort((a, b) => b.price - a.price));
    }
}

const server = http.createServer(function handle(request, response) {
    const body = Orders.render(request.url);
    response.setHeader("ETag", crypto.createHash("sha1").update(body).digest("hex"));
    response.end(body);
});

async function client(agent) {
    for (let i = 0; ; i++) {
        const options = {
            ...server.address(),
            host: "127.0.0.1",
            path: `/?count=${i % 50}`,
            agent,
        };
        const response = await new Promise((resolve) => http.get(options, resolve));
        let text = "";
        for await (const chunk of response) text += chunk;
        JSON.parse(text);
    }
}

server.listen(0, "127.0.0.1", () => {
    const agent = new http.Agent({ keepAlive: true });
    for (let i = 0; i < 4; i++) client(agent);
    console.log("{}");
});
setTimeout(() => process.exit(), 1000 * process.argv[2]);
process.stdin.on("end", () => process.exit()).resume();
