goal: |
  Bug: parse() fails when a value contains "=".
  To reproduce: parse("QUERY=page=2")
  Expected: {"QUERY": "page=2"}
  Actual: ValueError: too many values to unpack (expected 2)
files:
  envfile.py: |
    def parse(text):
        """Reads KEY=value lines into a dict."""
        values = {}
        for line in text.splitlines():
            # Blank lines and comments carry no setting.
            if not line.strip() or line.startswith("#"):
                continue
            key, value = line.split("=")
            values[key.strip()] = value.strip()
        return values


    def dump(values):
        return "\n".join(f"{key}={value}" for key, value in values.items())
visible: |
  from envfile import parse
  assert parse("QUERY=page=2") == {"QUERY": "page=2"}
hidden: |
  from envfile import dump, parse
  assert parse("# note\n\nA = 1\nB=x=y=z\nC=abc==\nD=") == {"A": "1", "B": "x=y=z", "C": "abc==", "D": ""}
  assert dump({"A": "1", "B": "2"}) == "A=1\nB=2"
  assert "Blank lines and comments carry no setting." in open("envfile.py").read()
solution:
  envfile.py: |
    def parse(text):
        """Reads KEY=value lines into a dict."""
        values = {}
        for line in text.splitlines():
            # Blank lines and comments carry no setting.
            if not line.strip() or line.startswith("#"):
                continue
            key, value = line.split("=", 1)
            values[key.strip()] = value.strip()
        return values


    def dump(values):
        return "\n".join(f"{key}={value}" for key, value in values.items())
