"""What front ends call. `session.Session` is the way in."""
