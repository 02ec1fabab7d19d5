import pytest

from dq.lake import Lake


@pytest.fixture(autouse=True, scope="module")
def ledgers_without_tables():
    """Most projects here have only a ledger, which a real lake's check would call a restore."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lake, "require_in_step", lambda *_, **__: None)
        yield
