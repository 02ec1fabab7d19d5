"""What every flow of dq has in common."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from prefect import Flow
from prefect.settings import temporary_settings

from dq.core.errors import is_failure
from dq.flows import untracked
from dq.flows.crashes import report_crash
from dq.flows.states import error_state

NO_TELEMETRY: dict[Any, bool] = {
    "server.analytics_enabled": False,
    "cloud.enable_orchestration_telemetry": False,
}


class UntrackedFlow(Flow):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """A call may start Prefect's own temporary server, which is given these settings."""
        with untracked(), temporary_settings(set_defaults=NO_TELEMETRY):
            return super().__call__(*arguments, **options)


def flow(name: str, run_name: Any) -> Callable[[Callable[..., Any]], Flow]:
    """It stores no result, alerts if it crashes, and ends in a state that quotes no cell."""

    def define(body: Callable[..., Any]) -> Flow:
        @wraps(body)
        def guarded(*arguments: Any, **options: Any) -> Any:
            try:
                return body(*arguments, **options)
            except BaseException as error:
                if not is_failure(error):
                    raise
                return error_state(error)

        return UntrackedFlow(
            guarded, name, flow_run_name=run_name, persist_result=False, on_crashed=[report_crash]
        )

    return define
