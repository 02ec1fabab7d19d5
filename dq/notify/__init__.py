"""Alerts for people, and events for systems.

Nothing is queued. What a destination is owed is the difference between the ledger and the
log of what it has been sent, so a process may die at any point without losing an alert.
"""

# ruff: noqa: F401
from dq.notify.dispatch import deliver, deliveries, enrol, pending, watch
from dq.notify.early_failure import report_failure
from dq.notify.log import Delivery
from dq.notify.stranded import report_stranded
from dq.notify.trial import send_test
