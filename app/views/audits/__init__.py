"""Corrected rates, and the audits behind them."""
