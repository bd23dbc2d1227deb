"""The numerical core: arrays in, decisions out."""
