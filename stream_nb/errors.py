"""Errors, split by whose fault they are. No message repeats ticket text."""


class StreamNBError(Exception):
    """A failure whose message is all that the user needs: commands print it and exit."""


class BadRecord(StreamNBError, ValueError):
    """One record cannot be used. A stream reports it as rejected and goes on."""


class InputError(StreamNBError):
    """A whole input cannot be read: it is missing, ambiguous or in the wrong format."""


class SettingsError(StreamNBError, ValueError):
    """A setting or an argument is wrong."""


class StateError(StreamNBError):
    """A state folder is locked, damaged, full or from a newer version."""


class ServiceError(StreamNBError):
    """A broker, a helpdesk or another service cannot be reached, or refuses."""
