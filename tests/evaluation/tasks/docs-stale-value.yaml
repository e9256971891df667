expert: documenter
goal: README.md gives the wrong default port. Correct it from settings.py.
files:
  settings.py: |
    PORT = 7431
  README.md: |
    # Lantern

    Lantern listens on port 8000 by default.
    Stop it with Ctrl-C.
visible: |
  assert "8000" not in open("README.md").read(), "README.md still says 8000"
hidden: |
  import settings
  text = open("README.md").read()
  assert settings.PORT == 7431 and "7431" in text
  assert "# Lantern" in text and "Stop it with Ctrl-C." in text
solution:
  README.md: |
    # Lantern

    Lantern listens on port 7431 by default.
    Stop it with Ctrl-C.
