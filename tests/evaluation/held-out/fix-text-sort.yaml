goal: newest in builds.py takes build "9" to be newer than build "10". Fix it. It must still return a string.
files:
  builds.py: |
    def newest(builds):
        return sorted(builds)[-1]
visible: |
  from builds import newest
  assert newest(["9", "10"]) == "10", newest(["9", "10"])
hidden: |
  assert newest(["100", "20", "3"]) == "100" and newest(["12", "31", "25"]) == "31"
solution:
  builds.py: |
    def newest(builds):
        return max(builds, key=int)
