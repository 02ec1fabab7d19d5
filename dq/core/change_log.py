"""What the ledger keeps of a partition's place in a change feed. It has no cell value."""

from pydantic import BaseModel, ConfigDict


class ChangeLog(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    first: str  # The lowest and the highest position of its records.
    last: str
    # The rest is of a partition that has placeholders. Their values rest on the changes from
    # `since` to `until`, of which `lenders` is a digest. `since` is empty if one has no value.
    since: str = ""
    until: str = ""
    lenders: str = ""
    borrowed: str = ""  # A digest of all the values together.
