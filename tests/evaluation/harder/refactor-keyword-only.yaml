goal: Nobody can tell what order("latte", False, True) means. Make the two flags keyword-only, with their defaults
  as they are, and update the callers to match.
files:
  coffee.py: |
    def order(drink, decaf=False, takeaway=False):
        """The line that is printed on the ticket."""
        return ("decaf " if decaf else "") + drink + (" to go" if takeaway else "")
  kiosk.py: |
    from coffee import order


    def commuter():
        return order("latte", False, True)


    def nightcap():
        return order("mocha", True)
visible: |
  import inspect
  from coffee import order
  assert inspect.signature(order).parameters["takeaway"].kind.name == "KEYWORD_ONLY"
hidden: |
  import kiosk
  assert inspect.signature(order).parameters["decaf"].kind.name == "KEYWORD_ONLY"
  assert order("tea") == "tea" and order("tea", decaf=True, takeaway=True) == "decaf tea to go"
  assert kiosk.commuter() == "latte to go" and kiosk.nightcap() == "decaf mocha" and order.__doc__
solution:
  coffee.py: |
    def order(drink, *, decaf=False, takeaway=False):
        """The line that is printed on the ticket."""
        return ("decaf " if decaf else "") + drink + (" to go" if takeaway else "")
  kiosk.py: |
    from coffee import order


    def commuter():
        return order("latte", takeaway=True)


    def nightcap():
        return order("mocha", decaf=True)
