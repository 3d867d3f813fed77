"""Start a reckon run with the stock Temporal SDK, and reconcile what it cannot settle itself.

    pip install -r requirements.txt
    reckon dev &
    python run.py "Say hello."

The result goes to standard output as JSON. Questions go to standard error.
"""

import argparse
import asyncio
import json
import sys
import uuid
from typing import Any, TypedDict

from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError, CancelledError

EXIT_STATUS = {"succeeded": 0, "failed": 1, "unknown": 3, "canceled": 4}

Result = dict[str, Any]
Run = WorkflowHandle[Any, Result]


class Pending(TypedDict):
    id: str
    kind: str
    tool: str
    arguments: str
    reason: str
    digest: str


async def result_of(run: Run) -> Result:
    """Return the result whatever the outcome. A failure carries it as its first detail."""
    try:
        return await run.result()
    except WorkflowFailureError as failure:
        cause = failure.cause
        if isinstance(cause, (ApplicationError, CancelledError)) and cause.details:
            return dict(cause.details[0])
        return {"run_id": run.id, "outcome": "unknown"}  # terminated, or timed out


async def ask(question: str) -> str:
    print(question, end=" ", file=sys.stderr, flush=True)
    return (await asyncio.to_thread(input)).strip()


async def reconcile(run: Run, pending: Pending) -> bool:
    """Ask a person what happened, and report whether the run accepted their decision."""
    # The arguments are the model's, and !r keeps them from driving the terminal.
    print(f"The outcome of {pending['tool']} {pending['arguments']!r} is unknown: {pending['reason']!r}", file=sys.stderr)
    verdict = await ask("Did it take effect? [applied, not_applied or abandon]")
    evidence = await ask("What did you check?")
    stopped = await ask("Is nothing of it still under way? [yes or no]")
    # An update returns once the decision is committed. The signal of the same name does not wait.
    ack = await run.execute_update(
        "reconcile",
        {
            "id": pending["id"],
            "digest": pending["digest"],
            "verdict": verdict,
            "evidence": evidence,
            "effects_stopped": stopped == "yes",
        },
    )
    if not ack["accepted"]:
        print(f"Refused: {ack['reason']!r}", file=sys.stderr)
    return bool(ack["accepted"])


async def main(prompt: str, task_queue: str) -> int:
    config = ClientConfig.load_client_connect_config()
    config.setdefault("target_host", "localhost:7233")
    client = await Client.connect(**config)
    run: Run = await client.start_workflow("AgentRun", {"prompt": prompt}, id=f"python-{uuid.uuid4()}", task_queue=task_queue)
    print(f"started {run.id}", file=sys.stderr)

    ending = asyncio.create_task(result_of(run))
    decided: set[tuple[str, str]] = set()  # the status shows these until the run has moved on
    while True:
        await asyncio.wait([ending], timeout=1)
        if ending.done():
            result = ending.result()
            print(json.dumps(result, indent=2))
            return EXIT_STATUS[result["outcome"]]
        status = await run.query("status")
        for pending in status["pending"]:
            record = pending["id"], pending["digest"]
            if pending["kind"] == "effect" and record not in decided and await reconcile(run, pending):
                decided.add(record)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Start a reckon run, and reconcile it.")
    parser.add_argument("prompt")
    parser.add_argument("--task-queue", default="reckon")
    arguments = parser.parse_args()
    try:
        sys.exit(asyncio.run(main(arguments.prompt, arguments.task_queue)))
    except EOFError:
        sys.exit("\nNo answer. The run goes on waiting; decide with `reckon reconcile`.")
