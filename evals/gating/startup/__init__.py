"""The folder that goes on PYTHONPATH in a checkout, so that Python runs its sitecustomize."""
