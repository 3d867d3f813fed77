// A conversation through the AI SDK's own chat, which is what its React, Vue and Svelte hooks wrap.
const assert = require("node:assert/strict");
const { AbstractChat, DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses, lastAssistantMessageIsCompleteWithToolCalls } = require("ai");

class State {
  messages = [];
  status = "ready";
  pushMessage = (message) => (this.messages = [...this.messages, message]);
  popMessage = () => (this.messages = this.messages.slice(0, -1));
  replaceMessage = (index, message) => (this.messages = this.messages.with(index, structuredClone(message)));
  snapshot = structuredClone;
}

async function main(url) {
  const calls = [];
  const chat = new AbstractChat({
    state: new State(),
    transport: new DefaultChatTransport({ api: `${url}/ai-sdk/located`, headers: { Authorization: `Bearer ${process.env.TOKEN}` } }),
    onToolCall: ({ toolCall }) => void calls.push(toolCall),
    onError: (error) => assert.fail(error),
  });
  const shown = () => chat.lastMessage.parts.filter((part) => part.type !== "step-start").map((part) => part.text ?? `${part.state} ${part.output}`);
  const isComplete = () => [lastAssistantMessageIsCompleteWithApprovalResponses(chat), lastAssistantMessageIsCompleteWithToolCalls(chat)];

  await chat.sendMessage({ text: "refund A7" });
  const part = chat.lastMessage.parts.at(-1);
  assert.deepEqual([part.toolName, part.state, part.input.cents], ["refund", "approval-requested", 4900]);
  await chat.addToolApprovalResponse({ id: part.approval.id, approved: true });
  assert.deepEqual(isComplete(), [true, false]);
  await chat.sendMessage();
  assert.deepEqual(shown(), ["I will refund it.", "output-available paid 4900 cents", "**Done**: paid 4900 cents"]);
  assert.deepEqual([chat.messages.length, calls.length, isComplete()], [2, 0, [false, false]]);

  for (const [text, tool] of [["locate me", "locate"], ["ask me", "ask_person"]]) {
    await chat.sendMessage({ text });
    assert.equal(calls.at(-1).toolName, tool);
    await chat.addToolOutput({ tool, toolCallId: calls.at(-1).toolCallId, output: "Leeds" });
    assert.deepEqual(isComplete(), [false, true]);
    await chat.sendMessage();
    assert.match(shown().at(-1), /Done.*Leeds/s);
    assert.deepEqual(isComplete(), [false, false]);
  }
}

main(process.argv[2]);
