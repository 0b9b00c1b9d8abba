"""R's grf from Python, and an honest comparison of rules for whom to treat."""
