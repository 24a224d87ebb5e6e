"""Campaign files: the TOML schema, and the construction of a `Planner` from it."""
