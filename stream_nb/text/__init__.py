"""From a ticket's content to tokens and features."""
