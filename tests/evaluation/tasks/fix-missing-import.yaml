goal: 'Getting NameError: name ''math'' is not defined when I call fence_cost. Fix pls'
files:
  garden.py: |
    """What a round flower bed costs."""

    from geometry import circumference

    PRICE_PER_METRE = 4


    def fence_cost(radius):
        return round(circumference(radius) * PRICE_PER_METRE, 2)
  geometry.py: |
    """Lengths of simple figures."""


    def perimeter(width, height):
        return 2 * (width + height)


    def circumference(radius):
        return 2 * math.pi * radius
visible: |
  from garden import fence_cost
  assert fence_cost(1) == 25.13, fence_cost(1)
hidden: |
  import garden, geometry
  assert abs(geometry.circumference(0.5) - 3.14159265359) < 1e-9 and geometry.perimeter(2, 3) == 10
  assert garden.fence_cost(10) == 251.33
  assert "Lengths of simple figures." in open("geometry.py").read()
solution:
  geometry.py: |
    """Lengths of simple figures."""

    import math


    def perimeter(width, height):
        return 2 * (width + height)


    def circumference(radius):
        return 2 * math.pi * radius
