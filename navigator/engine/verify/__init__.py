"""Tests an expert's claim of Done before its work lands."""
