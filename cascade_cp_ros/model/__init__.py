"""Model folders, fingerprints, devices and the shipped weights. Nothing else writes a model folder."""
