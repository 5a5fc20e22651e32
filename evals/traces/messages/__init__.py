"""A reader for each format of message. They share one reader of content, `parts.py`."""
