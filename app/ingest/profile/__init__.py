"""Exploratory analysis of a table, bounded in time and size however wide or tall it is."""

from app.ingest.profile.report import profile

__all__ = ["profile"]
