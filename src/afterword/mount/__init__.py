"""Memory as a file system. Commands are parsed and interpreted here, and no shell ever runs one."""
