"""Energies, gaps, stopping and urgency: pure functions over a knowledge base's arrays."""
