"""What a notebook calls first."""
