"""Every check of user data, and its conversion to one layout: C-ordered, read-only float64."""
