"""The one solver: mergeable moments in, ordered variances and components out."""
