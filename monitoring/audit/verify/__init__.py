"""Re-derives what is stored, and names what differs."""
