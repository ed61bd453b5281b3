"""The lab: a page on which an agent is raised, served from here or run wholly in a browser."""
