"""The base of everything typed that is read from a file."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def explain(error: ValidationError) -> str:
    """The faults on one line, each with its key."""
    faults = []
    for fault in error.errors()[:5]:
        key = ".".join(str(part) for part in fault["loc"])
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        faults.append(f"{key}: {cause}".removeprefix(": ").replace("Value error, ", ""))
    return "; ".join(faults)
