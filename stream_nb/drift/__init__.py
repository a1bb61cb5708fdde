"""Drift alerts: new terms, new field values, falling quality and a shifted mix of queues."""
