"""One model as a reader sees it: its page, its timeline and its pooled measures."""
