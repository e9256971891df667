goal: Move the function to_celsius from weather.py to a new file, degrees.py, and have weather.py import it from there.
files:
  weather.py: |
    def to_celsius(fahrenheit):
        return (fahrenheit - 32) * 5 / 9


    def forecast(fahrenheit):
        return f"{to_celsius(fahrenheit):.0f} C"
visible: |
  from degrees import to_celsius
  assert to_celsius(212) == 100
hidden: |
  import weather
  assert weather.forecast(50) == "10 C" and to_celsius(-40) == -40
  assert to_celsius.__module__ == "degrees" and "def to_celsius" not in open("weather.py").read()
solution:
  degrees.py: |
    def to_celsius(fahrenheit):
        return (fahrenheit - 32) * 5 / 9
  weather.py: |
    from degrees import to_celsius


    def forecast(fahrenheit):
        return f"{to_celsius(fahrenheit):.0f} C"
