asks: true
goal: The supplier has moved their price feed, so point FEED_URL at the new address. It's the one they emailed me.
files:
  feed.py: |
    FEED_URL = "https://prices.example.invalid/feed"


    def url_for(article):
        return f"{FEED_URL}?article={article}"
visible: |
  from feed import url_for
  assert url_for(12).endswith("?article=12")
