"""The site: `public` reads, `review` needs a signed-in reviewer."""
