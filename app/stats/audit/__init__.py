"""Corrected rates, from blind reviews of a stratified sample of one run."""
