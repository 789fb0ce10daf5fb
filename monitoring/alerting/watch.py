"""Steps through batches in order, opening incidents on breaches and resolving them on recovery.

Stepping over a batch again is harmless, since known incidents absorb their own evidence. That is
how restated and late batches are handled: by going back to the oldest one and stepping forward.
"""

from monitoring.alerting.history import History
from monitoring.alerting.ledger import Ledger
from monitoring.alerting.opening import Opener
from monitoring.alerting.plan import Watchlist
from monitoring.alerting.quality import review_gates
from monitoring.alerting.recovery import Follower
from monitoring.config.monitor import Monitor


def watch(
    monitor: Monitor, history: History, ledger: Ledger, start: str = "", is_newest: bool = True
) -> None:
    """All that is decided from batches, live and in a replay, from batch `start` on."""
    review_gates(monitor, history, ledger, start)
    signals = Watchlist(monitor, history)
    opener, follower = Opener(signals, ledger), Follower(signals, ledger)
    for last in range(history.position(start), len(history.keys)):
        opener.absorb_forerunners(last)
        follower.follow(last)
        opener.place_breaches(last)
    if is_newest and history.keys:
        follower.catch_up(start, opener.supported)
