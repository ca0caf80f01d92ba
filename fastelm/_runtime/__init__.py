"""Threads, memory limits, progress, checks of settings, and optional imports."""
