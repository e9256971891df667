goal: Rename the function calc in shapes.py to area, everywhere that it is used.
files:
  shapes.py: |
    def calc(width, height):
        return width * height
  paint.py: |
    import shapes


    def litres(width, height):
        return shapes.calc(width, height) / 10
visible: |
  from paint import litres
  from shapes import area
  assert area(2, 3) == 6 and litres(5, 4) == 2
hidden: |
  import paint, shapes
  assert shapes.area(7, 3) == 21 and paint.litres(10, 3) == 3
  assert not hasattr(shapes, "calc")
solution:
  shapes.py: |
    def area(width, height):
        return width * height
  paint.py: |
    import shapes


    def litres(width, height):
        return shapes.area(width, height) / 10
