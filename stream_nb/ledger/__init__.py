"""The ledger: every ticket, label and example that the router remembers, and the rules for them."""
