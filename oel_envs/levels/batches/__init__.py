"""Batches of level environments: what all of them do, the native kind, and copies stepped in turn."""
