"""Amounts of money, in whatever currency the prices are."""


def money(amount: float) -> str:
    return f"{amount:.4f}" if 0 < amount < 0.1 else f"{amount:,.2f}"
