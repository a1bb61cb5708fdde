"""Bytes and helpdesks' own records to events."""

from stream_nb.decoding.decoder import Decoder

__all__ = ["Decoder"]
