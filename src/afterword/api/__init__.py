"""`Memory`, the public Python interface. Its methods check their arguments and call the packages below."""
