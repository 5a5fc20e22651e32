"""People's labels on trials, and how well judges agree with them."""
