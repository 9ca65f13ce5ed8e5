"""What each profile's model is sent."""
