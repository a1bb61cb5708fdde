"""Settings of the HTTP server."""

from stream_nb.settings.section import Section


class HttpSettings(Section):
    pass
