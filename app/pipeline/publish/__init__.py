"""From stored replies to codes, rates, changes and a numbered release."""
