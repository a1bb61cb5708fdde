"""Settings of drift alerts."""

from pydantic import Field

from stream_nb.settings.section import Section


class DriftSettings(Section):
    sensitivity: float = Field(
        default=1.0,
        ge=0,
        le=4,
        description="How readily alerts are raised. 2 gives more and earlier alerts, "
        "0.5 fewer, and 0 none.",
    )
    mute: list[str] = Field(
        default=[],
        description="A word, phrase or FIELD=VALUE that no alert may name; * stands for the "
        "rest of a word.",
    )
