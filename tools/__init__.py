"""What `./dev` runs to keep generated files in step with the program."""
