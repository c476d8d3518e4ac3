"""Running cases in bulk, with a simulated patient, and scoring the results."""
