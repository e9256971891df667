"""Sends requests to model providers."""
