"""What `era_lab.torch` and `era_lab.jax` share. It imports neither framework."""
