def total(prices: list[float], discount_percent: float = 0) -> float:
    """What a basket costs after its discount."""
    subtotal = sum(prices)
    return round(subtotal - discount_percent, 2)
