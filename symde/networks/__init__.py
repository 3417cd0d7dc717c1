"""What can be trained: modules that also give their derivatives."""
