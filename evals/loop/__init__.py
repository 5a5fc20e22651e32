"""The agent loop. It emits events and knows no database."""
