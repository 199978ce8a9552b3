"""What all the other parts stand on."""
