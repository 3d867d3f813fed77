require("http").createServer((_, reply) => reply.end("hello")).listen(3000, "127.0.0.1", () => console.log("ready"));
