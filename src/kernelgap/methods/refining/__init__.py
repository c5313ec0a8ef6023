"""What a GP learns from its errors on its own training rows: outliers, varying noise, and calibration."""
