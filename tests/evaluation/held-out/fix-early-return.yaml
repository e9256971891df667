goal: all_in_stock in stock.py says True for an order whose second item is sold out. Fix it.
files:
  stock.py: |
    def all_in_stock(order, counts):
        for item in order:
            if counts[item] == 0:
                return False
            return True
visible: |
  from stock import all_in_stock
  assert all_in_stock(["pen", "ink"], {"pen": 3, "ink": 0}) is False, "the ink is sold out"
hidden: |
  counts = {"pen": 3, "ink": 0, "pad": 1}
  assert all_in_stock(["pen", "pad"], counts) is True
  assert all_in_stock(["pen", "pad", "ink"], counts) is False
  assert all_in_stock(["ink", "pen"], counts) is False
solution:
  stock.py: |
    def all_in_stock(order, counts):
        return all(counts[item] != 0 for item in order)
