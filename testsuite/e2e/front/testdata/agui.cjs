// A conversation through AG-UI's own client, which checks the order of the events.
const assert = require("node:assert/strict");
const { HttpAgent } = require("@ag-ui/client");

async function main(url) {
  const agent = new HttpAgent({ url: `${url}/ag-ui/support`, headers: { Authorization: `Bearer ${process.env.TOKEN}` } });
  const tools = [{ name: "locate", description: "Says where the user is.", parameters: { type: "object" } }];
  const say = (content) => agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  async function run(resume) {
    let outcome;
    await agent.runAgent({ tools, resume }, { onRunFinishedEvent: ({ event }) => void (outcome = event.outcome) });
    return outcome;
  }

  say("refund A7");
  const [interrupt] = (await run()).interrupts;
  const asking = agent.messages.at(-1);
  assert.equal(asking.content, "I will refund it.");
  assert.equal(asking.toolCalls[0].id, interrupt.toolCallId);
  assert.equal(JSON.parse(asking.toolCalls[0].function.arguments).cents, 4900);
  assert.equal((await run([{ interruptId: interrupt.id, status: "resolved", payload: { approved: true } }])).type, "success");
  assert.deepEqual(agent.messages.slice(2).map((m) => [m.role, m.content]), [["tool", "paid 4900 cents"], ["assistant", "**Done**: paid 4900 cents"]]);

  say("locate me");
  assert.equal((await run()).type, "success");
  const [call] = agent.messages.at(-1).toolCalls;
  assert.equal(call.function.name, "locate");
  agent.addMessage({ id: crypto.randomUUID(), role: "tool", toolCallId: call.id, content: "in Leeds" });
  await run();
  assert.deepEqual(agent.messages.slice(-2).map((m) => m.content), ["in Leeds", "**Done**: in Leeds"]);
}

main(process.argv[2]);
