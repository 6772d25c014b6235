"""Statistics on plain arrays. Nothing here knows of fits or policies."""
