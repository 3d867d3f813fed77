"""A conversation through A2A's own Python client."""

import asyncio
import sys
import uuid

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import GetTaskRequest, Message, Part, Role, SendMessageRequest, TaskState
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Value


async def main(url, token):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False) as http:
        client = await create_client(f"{url}/a2a/support", client_config=ClientConfig(httpx_client=http))

        async def send(part, **where):
            message = Message(message_id=str(uuid.uuid4()), role=Role.ROLE_USER, parts=[part], **where)
            return [event async for event in client.send_message(SendMessageRequest(message=message))]

        events = await send(Part(text="refund A7"))
        task = events[0].task
        status = events[-1].status_update.status
        assert status.state == TaskState.TASK_STATE_INPUT_REQUIRED, events
        pending = MessageToDict(status.message.parts[1].data)
        assert (pending["kind"], pending["tool"]) == ("approval", "refund"), pending

        approval = Part(data=ParseDict({"id": pending["id"], "approved": True}, Value()))
        events = await send(approval, task_id=task.id, context_id=task.context_id)
        assert events[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED, events
        ended = await client.get_task(GetTaskRequest(id=task.id))
        assert ended.artifacts[0].parts[0].text == "**Done**: paid 4900 cents", ended

        events = await send(Part(text="thanks"), context_id=task.context_id)
        assert events[0].task.id != task.id and events[0].task.context_id == task.context_id, events
        assert events[-2].artifact_update.artifact.parts[0].text == "**Done**: thanks", events


asyncio.run(main(*sys.argv[1:]))
