"""Who is asking, and what they may do: tokens, roles and sign-ins."""
