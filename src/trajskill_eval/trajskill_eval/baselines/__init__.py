"""What our speed is compared with. Their weights are random, which does not change their time."""
