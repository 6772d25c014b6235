"""The pages that explain verdicts, and let those with the role act on them."""
