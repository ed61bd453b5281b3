"""Web requests that a tool makes, under the rules on which hosts it may reach."""
