"""What a call may do: its effects, the rules, secrets and trust."""
