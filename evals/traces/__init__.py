"""Other people's messages, usage and spans, read into our events."""
