goal: Both functions in mailing.py tidy the address with the same copy-pasted code. Pull that out into normalise(address)
  and call it from both.
files:
  mailing.py: |
    def subscribe(members, address):
        address = address.strip().lower()
        members.add(address)


    def unsubscribe(members, address):
        address = address.strip().lower()
        # An unknown address is not an error.
        members.discard(address)
visible: |
  from mailing import normalise
  assert normalise(" Desk@Example.invalid ") == "desk@example.invalid"
hidden: |
  import mailing
  members = set()
  mailing.subscribe(members, " A@X ")
  assert members == {"a@x"}
  mailing.unsubscribe(members, "unknown@x")
  mailing.unsubscribe(members, "a@X ")
  assert not members
  mailing.normalise = lambda address: "same"
  mailing.subscribe(members, "b@x")
  assert members == {"same"}
  mailing.unsubscribe(members, "c@x")
  assert not members and "An unknown address is not an error." in open("mailing.py").read()
solution:
  mailing.py: |
    def normalise(address):
        return address.strip().lower()


    def subscribe(members, address):
        address = normalise(address)
        members.add(address)


    def unsubscribe(members, address):
        address = normalise(address)
        # An unknown address is not an error.
        members.discard(address)
