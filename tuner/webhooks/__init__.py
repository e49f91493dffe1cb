"""Telling people: webhooks, the events that are queued for them, and their delivery."""
