goal: Give price_tag in tags.py an optional parameter, symbol, to use in place of "$". Existing calls must work as before.
files:
  tags.py: |
    def price_tag(amount):
        return f"${amount:.2f}"
visible: |
  from tags import price_tag
  assert price_tag(3, symbol="EUR ") == "EUR 3.00", price_tag(3, symbol="EUR ")
hidden: |
  from tags import price_tag
  assert price_tag(1.5) == "$1.50" and price_tag(20, symbol="#") == "#20.00"
solution:
  tags.py: |
    def price_tag(amount, symbol="$"):
        return f"{symbol}{amount:.2f}"
