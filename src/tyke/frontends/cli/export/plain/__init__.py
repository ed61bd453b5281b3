"""What an exported agent has in place of the modules whose libraries cannot travel."""
