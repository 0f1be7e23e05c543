"""The `async with` block of a hold, whose task is cancelled when the hold is lost."""

import asyncio

from latchd._asyncio import current_poller
from latchd._native import Hold
from latchd._values import Async, HoldState


class Block:
    """As `asyncio.timeout` does, it cancels its task, and takes that back when it ends."""

    def __init__(self, hold: Hold[Async]) -> None:
        task = asyncio.current_task()
        if task is None:
            raise RuntimeError("a hold's block must be inside a task")
        self.hold = hold
        self.task = task
        self.cancellations_before = task.cancelling()
        self.has_cancelled = False
        self.poller = current_poller()
        self.key = next(self.poller.keys)
        self.watch = hold._watch()
        self.deadline: asyncio.TimerHandle | None = None
        self.check()

    def check(self) -> None:
        is_over = self.watch.poll(self.poller.doorbell, self.key)
        if self.hold.state is HoldState.LOST:
            self.stop()
            self.has_cancelled = self.task.cancel()
        elif not is_over:
            self.poller.callbacks[self.key] = self.check
            # After a pause of the whole process, the task could wake before the native thread does.
            if self.deadline is None and (valid_for := self.hold.valid_for):
                self.deadline = self.poller.loop.call_later(valid_for, self.check_deadline)

    def check_deadline(self) -> None:
        self.deadline = None
        self.check()

    def stop(self) -> None:
        self.watch.cancel()
        self.poller.callbacks.pop(self.key, None)
        if self.deadline is not None:
            self.deadline.cancel()


_blocks: dict[Hold[Async], Block] = {}


async def enter(hold: Hold[Async]) -> Hold[Async]:
    hold._enter()
    _blocks[hold] = Block(hold)
    return hold


async def leave(hold: Hold[Async], raised: BaseException | None) -> None:
    # `AsyncExitStack.push_async_exit` leaves a block that it never entered.
    if block := _blocks.pop(hold, None):
        block.stop()
        is_only_cancellation = block.has_cancelled and block.task.uncancel() <= block.cancellations_before
        if is_only_cancellation and isinstance(raised, asyncio.CancelledError):
            raised = None
    await hold._exit(raised)
