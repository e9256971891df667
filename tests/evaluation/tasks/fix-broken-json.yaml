goal: 'App won''t start since I edited the theme file: json.decoder.JSONDecodeError. Please repair the file without
  losing my settings.'
files:
  theme.json: |
    {
      "name": "dusk",
      "font_size": 14
      "colours": {
        "text": "#e0def4",
        "background": "#232136"
      },
      "ligatures": true
    }
  app.py: |
    import json


    def load_theme():
        with open("theme.json") as file:
            return json.load(file)
visible: |
  from app import load_theme
  assert load_theme()["name"] == "dusk"
hidden: |
  import json
  from app import load_theme
  colours = {"text": "#e0def4", "background": "#232136"}
  expected = {"name": "dusk", "font_size": 14, "colours": colours, "ligatures": True}
  assert json.load(open("theme.json")) == expected == load_theme()
solution:
  theme.json: |
    {
      "name": "dusk",
      "font_size": 14,
      "colours": {
        "text": "#e0def4",
        "background": "#232136"
      },
      "ligatures": true
    }
