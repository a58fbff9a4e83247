"""The team's hub: a stateless HTTP service over PostgreSQL."""
