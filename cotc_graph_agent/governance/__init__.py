"""Keeping a knowledge base sound: checks, proposed edges and their review."""
