"""Pages: the report and the viewer, which share their templates."""
