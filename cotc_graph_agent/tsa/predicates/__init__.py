"""What a series means clinically: its level, its course and the rules of `kb/trend_rules.kb`."""
