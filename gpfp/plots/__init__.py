"""Pictures of maps, fixes and scores."""
