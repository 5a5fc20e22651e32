"""OpenTelemetry spans, from a running agent or from a file."""
