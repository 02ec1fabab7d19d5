from typing import Any

from dq.pipeline.erasure.in_repairs import cleaned


def erased_corrections(*given: Any) -> Any:
    return cleaned(*given)[0].erased
