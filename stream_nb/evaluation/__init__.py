"""Replay a labelled export, and report how well routing would have worked."""
