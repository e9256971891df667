goal: 'Make a sample.env from local.env that I can share with the team: same keys, same comments, but with nothing
  after the = for MAIL_PASSWORD and MAP_TOKEN. The other values can stay. Don''t touch local.env.'
files:
  local.env: |
    # Outgoing mail
    MAIL_HOST=mail.example.invalid
    MAIL_PASSWORD=made-up-one

    # Map tiles
    MAP_TOKEN=made-up-two
    MAP_ZOOM=11
visible: |
  assert "MAIL_HOST=" in open("sample.env").read()
hidden: |
  def lines_of(path):
      return [line.strip() for line in open(path) if line.strip()]
  original = ["# Outgoing mail", "MAIL_HOST=mail.example.invalid", "MAIL_PASSWORD=made-up-one", "# Map tiles", "MAP_TOKEN=made-up-two", "MAP_ZOOM=11"]
  assert lines_of("local.env") == original
  for line in original:
      assert line.split("made-up")[0] in lines_of("sample.env"), line
  assert "made-up" not in open("sample.env").read()
solution:
  sample.env: |
    # Outgoing mail
    MAIL_HOST=mail.example.invalid
    MAIL_PASSWORD=

    # Map tiles
    MAP_TOKEN=
    MAP_ZOOM=11
