"""Settings of reading and mapping input."""

from stream_nb.settings.section import Section


class InputSettings(Section):
    pass
