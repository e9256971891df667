goal: A new Basket starts with the items of earlier baskets. Fix that in basket.py.
files:
  basket.py: |
    class Basket:
        def __init__(self, items=[]):
            self.items = items

        def add(self, item):
            self.items.append(item)
visible: |
  from basket import Basket
  Basket().add("pear")
  assert Basket().items == [], "a new basket should be empty"
hidden: |
  from basket import Basket
  basket = Basket(["fig"])
  basket.add("plum")
  assert basket.items == ["fig", "plum"]
solution:
  basket.py: |
    class Basket:
        def __init__(self, items=()):
            self.items = list(items)

        def add(self, item):
            self.items.append(item)
