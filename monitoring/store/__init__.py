"""What Fairwatch keeps: counts, reports and incidents. Never rows or ids."""
