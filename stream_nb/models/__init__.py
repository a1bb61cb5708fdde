"""The models that score a ticket, their fusion, and the decision."""
