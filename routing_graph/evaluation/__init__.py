"""Runs your own tasks under several configurations, to show what routing costs in quality."""
