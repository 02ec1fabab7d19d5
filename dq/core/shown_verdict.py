"""A rule's result as people are shown it, wherever that is."""


def verdict(result: str, on_fail: str, warming_up: bool = False, waived: bool = False) -> str:
    if warming_up:
        return "warming up"
    if result == "PASS":
        return result
    return "waived" if waived else "WARN" if on_fail == "warn" else result
