"""Size a transistor amplifier under ngspice: `bo-planner run experiments/circuit/campaign.toml`."""
