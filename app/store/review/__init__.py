"""Human review: reviews, their queue, reviewers and audits."""
