"""Other tools' traces and benchmarks <-> core types."""
