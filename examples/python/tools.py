"""Serves an activity and a workflow that reckon calls as tools. tools.yaml declares them."""

import argparse
import asyncio
import os
from dataclasses import dataclass

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker


@dataclass
class Parcel:
    order: str
    kilos: int


@dataclass
class Price:
    cents: int


@activity.defn(name="Quote")
async def quote(parcel: Parcel) -> Price:
    return Price(cents=300 + 50 * parcel.kilos)


@workflow.defn(name="Ship")
class Ship:
    @workflow.run
    async def run(self, parcel: Parcel) -> str:
        if parcel.kilos > 30:
            # This type tells reckon that nothing has happened.
            raise ApplicationError("no parcel over 30 kg is taken", type="Rejected")
        await asyncio.sleep(1)
        return f"{parcel.order} is on its way"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task-queue", default="logistics")
    queue: str = parser.parse_args().task_queue
    client = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "localhost:7233"))
    await Worker(client, task_queue=queue, workflows=[Ship], activities=[quote]).run()


if __name__ == "__main__":
    asyncio.run(main())
