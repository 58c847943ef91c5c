"""Who changed a plan, and what awaits approval."""
