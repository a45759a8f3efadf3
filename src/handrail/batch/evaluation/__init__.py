"""`handrail eval`: measuring what a skill changes, by running its cases with it and without."""
