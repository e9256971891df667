"""Offers rooroo to other programs."""
