"""What every part of a report has in common."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field

_Value = TypeVar("_Value")
# The JSON has no such key while the value is None. Any other None is written as null.
Omitted = Annotated[_Value | None, Field(exclude_if=lambda value: value is None)]


class Record(BaseModel):
    """Keys that another release added to the format are kept."""

    model_config = ConfigDict(allow_inf_nan=False, extra="allow", defer_build=True)
