"""Settings of drift alerts."""

from stream_nb.settings.section import Section


class DriftSettings(Section):
    pass
