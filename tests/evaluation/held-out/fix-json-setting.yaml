goal: app.py no longer starts, because it cannot parse settings.json. Repair that file and keep its values.
files:
  app.py: |
    import json

    with open("settings.json") as file:
        SETTINGS = json.load(file)
  settings.json: |
    {
      "name": "kiosk",
      "retries": 4
      "debug": false
    }
visible: |
  import app
hidden: |
  import json
  assert json.load(open("settings.json")) == app.SETTINGS == {"name": "kiosk", "retries": 4, "debug": False}
solution:
  settings.json: |
    {
      "name": "kiosk",
      "retries": 4,
      "debug": false
    }
