"""HTML reports from the store: the fleet, a monitor over time, a period and an incident."""
