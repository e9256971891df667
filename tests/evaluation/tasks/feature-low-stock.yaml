goal: 'I need to know what to reorder. Write low_stock(limit) in pantry.py: the names of the items with a quantity
  under limit, as a list in alphabetical order.'
files:
  pantry.py: |
    import csv


    def quantities():
        """Maps each item's name to how many are left."""
        with open("pantry.csv", newline="") as file:
            return {row["item"]: int(row["quantity"]) for row in csv.DictReader(file)}


    def in_stock(item):
        return quantities().get(item, 0) > 0
  pantry.csv: |
    item,quantity
    rice,2
    oats,12
    lentils,0
    flour,5
    beans,4
visible: |
  from pantry import low_stock
  assert low_stock(1) == ["lentils"], low_stock(1)
hidden: |
  from pantry import in_stock, low_stock, quantities
  assert low_stock(5) == ["beans", "lentils", "rice"] and low_stock(0) == []
  assert in_stock("rice") and not in_stock("lentils") and quantities()["oats"] == 12
solution:
  pantry.py: |
    import csv


    def quantities():
        """Maps each item's name to how many are left."""
        with open("pantry.csv", newline="") as file:
            return {row["item"]: int(row["quantity"]) for row in csv.DictReader(file)}


    def in_stock(item):
        return quantities().get(item, 0) > 0


    def low_stock(limit):
        return sorted(item for item, left in quantities().items() if left < limit)
