"""`trajskill bench`: every feature's time and memory through each interface, beside the baselines."""
