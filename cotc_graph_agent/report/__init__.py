"""What is made from a result: plots, a report, a FHIR bundle and a replay."""
