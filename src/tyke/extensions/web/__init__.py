"""The web tools, and the rules on which hosts they may reach."""
