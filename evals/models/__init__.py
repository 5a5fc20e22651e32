"""Ways to a model, behind one interface: `Model.attempt`."""
