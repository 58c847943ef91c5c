"""What users do with Goals: registering them, and reading their texts back."""
