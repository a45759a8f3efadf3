"""Display logic and wording that the front ends share."""
