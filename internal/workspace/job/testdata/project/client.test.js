require("node:test")("the server answers", async () => {
  const reply = await fetch("http://localhost:3000");
  require("node:assert").equal(await reply.text(), "hello");
});
