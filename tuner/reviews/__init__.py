"""Proposals, the decisions on them, and the few changes that need no approval."""
