goal: The leaderboard puts someone with 9 points above someone with 120?! Highest score should come first.
files:
  board.py: |
    """The arcade's leaderboard."""

    import csv


    def load(path="scores.csv"):
        with open(path, newline="") as file:
            return list(csv.DictReader(file))


    def ranking(path="scores.csv"):
        """The players' names, best first."""
        rows = sorted(load(path), key=lambda row: row["points"], reverse=True)
        return [row["player"] for row in rows]
  scores.csv: |
    player,points
    otter,9
    heron,120
    vole,45
visible: |
  from board import ranking
  assert ranking()[0] == "heron", ranking()
hidden: |
  from board import load, ranking
  assert ranking() == ["heron", "vole", "otter"] and len(load()) == 3
  with open("other.csv", "w") as file:
      file.write("player,points\na,20\nb,1000\nc,3\nd,0\n")
  assert ranking("other.csv") == ["b", "a", "c", "d"]
solution:
  board.py: |
    """The arcade's leaderboard."""

    import csv


    def load(path="scores.csv"):
        with open(path, newline="") as file:
            return list(csv.DictReader(file))


    def ranking(path="scores.csv"):
        """The players' names, best first."""
        rows = sorted(load(path), key=lambda row: int(row["points"]), reverse=True)
        return [row["player"] for row in rows]
