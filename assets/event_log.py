"""Makes Dagster's SQLite event log quick enough for hundreds of runs in one process."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import dagster as dg
import sqlalchemy as sa

_SHARDS_KEPT = 2  # the index, and the current run
_BUSY_SECONDS = 60


@contextmanager
def connections_kept(instance: dg.DagsterInstance) -> Iterator[None]:
    """Dagster builds an engine and checkpoints its file for every event: half of a run's time.

    Any other storage, and a release that connects in another way, is left as it is.
    """
    storage: Any = instance.event_log_storage
    if not (hasattr(storage, "_connect") and hasattr(storage, "conn_string_for_shard")):
        yield
        return
    connect_afresh, lock = storage._connect, RLock()
    engines: OrderedDict[str, sa.Engine] = OrderedDict()

    @contextmanager
    def connect(shard: str) -> Iterator[sa.Connection]:
        with lock:
            if shard not in engines:
                with connect_afresh(shard):  # creates its tables
                    url = storage.conn_string_for_shard(shard)
                engines[shard] = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS})
                sa.event.listen(engines[shard], "connect", _sync_at_checkpoints)
            engines.move_to_end(shard)
            if len(engines) > _SHARDS_KEPT:
                engines.popitem(last=False)[1].dispose()
            with engines[shard].begin() as connection:
                yield connection

    storage._connect = connect
    try:
        yield
    finally:
        del storage._connect
        for engine in engines.values():
            engine.dispose()


def _sync_at_checkpoints(connection: Any, _: object) -> None:
    """A power cut can then lose the last events, but cannot damage the file."""
    connection.execute("PRAGMA synchronous = NORMAL")
