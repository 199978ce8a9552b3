"""What a call may do, and what confines it."""
