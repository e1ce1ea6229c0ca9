"""What the service takes and gives, as its OpenAPI page shows it."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

MOST_READINGS, LONGEST_NAME = 2000, 200

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Name = Annotated[str, StringConstraints(max_length=LONGEST_NAME)]


class Scan(BaseModel):
    model_config = ConfigDict(extra="forbid")

    readings: dict[Name, Number | None] = Field(
        max_length=MOST_READINGS,
        description="dBm by AP name. An AP that is left out, or null, was not heard.",
        examples=[{"ap_1": -61, "ap_2": -74}],
    )
    time: Number | Name | None = Field(
        None, description="Seconds, or an ISO 8601 timestamp. A walker's scans without one are 2 s apart.", examples=[0]
    )


class WalkersScan(Scan):
    odometry: tuple[Number, Number] | None = Field(
        None, description="dx and dy: the metres moved since the walker's last scan.", examples=[None]
    )


class Fix(BaseModel):
    """A row of the table that `gpfp locate` writes. Without a fix, `status` says why and the position is null."""

    x: float | None
    y: float | None
    radius90: float | None = Field(description="The true position is within this many metres nine times in ten.")
    status: str = Field(examples=["ok"])
    aps_used: int
    aps_unknown: int
    time: float | None = None
    floor: Any = None
    building: Any = None
    floor_probability: float | None = None
    latitude: float | None = Field(None, description="If the map has a place on Earth.")
    longitude: float | None = None
    zone: str | None = Field(None, description="If the map has zones. Null is outside all of them.")
    zone_probability: float | None = None


class Problem(BaseModel):
    detail: str = Field(description="What was wrong with the request.")
