"""The queue for several machines is DBOS on Postgres. A workflow takes a turn's id, so DBOS holds nobody's text."""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial

from dbos import DBOS, DBOSConfig, EnqueueOptions
from sqlalchemy.exc import DBAPIError

from askhop.engine.queues import TURNS_AT_ONCE, Work
from askhop.runtime.backoff import backoff_delays
from memory import turns
from memory.backends import cluster
from memory.backends.postgres import Postgres
from memory.database import StorageError
from memory.turns import Turn

log = logging.getLogger(__name__)

NAME = "turns"
POLL_SECONDS, BEAT_SECONDS, DEAD_SECONDS = 0.25, 2, 12


class SharedQueue:
    is_local = False

    def __init__(self, work: Work, database: Postgres) -> None:
        self.id = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._work, self._database = work, database
        self._outbox: asyncio.Queue[tuple[str, int, int]] = asyncio.Queue()
        self._running: dict[int, asyncio.Future[None]] = {}
        self._workflows: dict[asyncio.Future[None], str | None] = {}
        self._leaving = False
        self._beaten_at = self._steady_since = 0.0

    def submit(self, turn: Turn, *, started: bool = False) -> None:
        self._outbox.put_nowait((turn.queue_key, turn.id, turn.options.taps))

    def cancel(self, turn_ids: Iterable[int]) -> None:
        """Cancel this worker's turns. Other workers see for themselves that theirs are closed."""
        for turn_id in turn_ids:
            if task := self._running.get(turn_id):
                task.cancel()

    async def run(self, turn_id: int) -> None:
        if not self._leaving:
            self.cancel([turn_id])  # We were taken for dead, and have been given our own turn again.
            self._running[turn_id] = task = asyncio.ensure_future(self._work(turn_id, None))
            self._workflows[task] = DBOS.workflow_id
            await asyncio.wait([task])
            del self._workflows[task]
            if self._running.get(turn_id) is task:
                del self._running[turn_id]
            if not task.cancelled() and (error := task.exception()):
                log.error("Turn %d could not be finished", turn_id, exc_info=error)
        if self._leaving:
            # With no outcome the workflow stays pending, and another worker takes it over.
            raise asyncio.CancelledError

    async def leave(self) -> None:
        self._leaving = True
        self.cancel(self._running)
        await asyncio.gather(*self._workflows, return_exceptions=True)

    async def enqueue(self) -> None:
        queue_key, turn_id, taps = await self._outbox.get()
        options = EnqueueOptions(
            workflow_name=NAME,
            queue_name=NAME,
            queue_partition_key=queue_key,
            priority=turn_id,
            # After a tap, the run that asked for approval may not have ended yet.
            deduplication_id=f"{turn_id}:{taps}" if taps else str(turn_id),
            duplication_policy="return-existing",
        )
        await _retry_forever(partial(DBOS.enqueue_workflow_with_options_async, options, turn_id))

    async def stop_closed_turns(self) -> None:
        if running := list(self._running):
            async with self._database.read() as db:
                self.cancel(set(running) - await turns.filter_undelivered(db, running))

    async def beat(self) -> None:
        async with self._database.write_nondurable() as db:
            await cluster.beat(db, self.id)
            now = time.monotonic()
            # If we could not get through, the others may not have either. They get their time to show up.
            if now - self._beaten_at > DEAD_SECONDS / 2:
                self._steady_since = now
            if now - self._steady_since > DEAD_SECONDS / 2:
                await cluster.drop_silent(db, DEAD_SECONDS)
        self._beaten_at = now

    async def take_over(self) -> None:
        """Queue again what dead workers held, and let go of what was taken from us while we seemed dead."""
        ours = dict(self._workflows)
        pending = await DBOS.list_workflows_async(status="PENDING", load_input=False, load_output=False)
        owners = {workflow.workflow_id: workflow.executor_id or "" for workflow in pending}
        for task, workflow in ours.items():
            if owners.get(workflow or "") != self.id:
                task.cancel()
        async with self._database.read() as db:
            dead = set(owners.values()) - await cluster.alive(db) - {self.id}
        if dead:
            log.warning("Taking over the turns of %s", ", ".join(sorted(dead)))
            await DBOS.recover_workflows_async(list(dead))


@asynccontextmanager
async def open_shared_queue(work: Work, database: Postgres) -> AsyncIterator[SharedQueue]:
    """Take turns until the block ends, and then hand back those that are unfinished."""
    queue = SharedQueue(work, database)
    await queue.beat()
    loops = [asyncio.create_task(_every(BEAT_SECONDS, queue.beat))]
    try:
        await _launch(queue, database)
        loops += [
            asyncio.create_task(_every(0, queue.enqueue)),
            asyncio.create_task(_every(POLL_SECONDS, queue.stop_closed_turns)),
            asyncio.create_task(_every(BEAT_SECONDS, queue.take_over)),
            asyncio.create_task(_every(60, _prune)),
        ]
        yield queue
    finally:
        for loop in loops:
            loop.cancel()
        await asyncio.gather(queue.leave(), *loops, return_exceptions=True)
        # DBOS has put its own pool in the place of asyncio's, and is about to shut it down.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
        await asyncio.to_thread(DBOS.destroy, destroy_registry=True)
        with suppress(StorageError):
            async with database.write_nondurable() as db:
                await cluster.leave(db, queue.id)


async def _launch(queue: SharedQueue, database: Postgres) -> None:
    # With a handler of its own, DBOS would log past ours, which takes secrets out.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
    url = database.engine.url.render_as_string(hide_password=False)
    config = DBOSConfig(
        name="askhop",
        system_database_url=url,
        sys_db_pool_size=5,
        executor_id=queue.id,
        # By default this follows the code, and a turn that was pending at an upgrade would block its chat for good.
        application_version="1",
        log_level="ERROR",
    )
    DBOS(config=config)

    # The turn's own journal makes it durable, so the workflow needs no steps.
    @DBOS.workflow(name=NAME)
    async def turn(turn_id: int) -> None:
        await queue.run(turn_id)

    try:
        # Migrating waits for open transactions. Within `launch`, it would block the loop that has to end ours.
        await asyncio.to_thread(DBOS.migrate, url)
        DBOS.launch()
        await DBOS.register_queue_async(
            NAME, partition_concurrency=1, worker_concurrency=TURNS_AT_ONCE, polling_interval_sec=POLL_SECONDS
        )
    except DBAPIError as error:
        raise StorageError(str(error.orig).partition("\n")[0]) from None


async def _prune() -> None:
    while finished := await DBOS.list_workflows_async(status="SUCCESS", limit=1000, load_input=False):
        await DBOS.delete_workflows_async([workflow.workflow_id for workflow in finished])


async def _every(seconds: float, action: Callable[[], Awaitable[object]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await _retry_forever(action)


async def _retry_forever(action: Callable[[], Awaitable[object]]) -> None:
    """Repeat an action until it works, since the queue must not come to a halt whatever goes wrong."""
    delays = backoff_delays(longest=BEAT_SECONDS)
    while True:
        try:
            await action()
            return
        except Exception as error:
            log.error("The queue waits for the database: %s", str(error).partition("\n")[0])
        await asyncio.sleep(next(delays))
