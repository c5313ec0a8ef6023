"""What any part may need of the machine: its cores and memory, and a progress bar."""
