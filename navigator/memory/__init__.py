"""The memory bank: what one task learns and a later one needs."""
