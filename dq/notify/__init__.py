"""Alerts for people, and events for systems.

Nothing is queued. What a destination is owed is the difference between the ledger and the
log of what it has been sent, so a process may die at any point without losing an alert.
"""

from dq.notify.dispatch import deliver, deliveries, enrol, pending, retry, watch
from dq.notify.early_failure import report_failure
from dq.notify.log import Delivery
from dq.notify.trial import send_test

__all__ = [
    "Delivery",
    "deliver",
    "deliveries",
    "enrol",
    "pending",
    "report_failure",
    "retry",
    "send_test",
    "watch",
]
