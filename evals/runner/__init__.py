"""Schedules trials, and sends their events to the store."""
